// What the docs promise of one topic and one group, written as plainly as possible. Messages are known by their bodies.
#pragma once

#include <list>
#include <map>
#include <set>

#include "tests/support/sim_clients.hpp"

namespace halfmq::test {

class Model {
 public:
  static constexpr int kMaxAttempts = 2;
  static constexpr Duration kRetryDelay{50};

  explicit Model(bool dead_letter_blocks) : blocks_(dead_letter_blocks) {}

  void prepare(TxnId id, const std::vector<Outgoing>& messages) {
    transactions_[id] = {wire::PREPARED, messages};
    line_.push_back({id, undelayed(messages), false});
    for (const Outgoing& message : messages) states_[message.body] = "HALF";
  }

  // False if it conflicts with an earlier verdict.
  bool decide(TxnId id, wire::TransactionState verdict) {
    auto& [state, messages] = transactions_.at(id);
    if (state == wire::COMMITTED || state == wire::ROLLED_BACK)
      return verdict == state || verdict == wire::PRESUMED_ROLLED_BACK;
    if (state == wire::PRESUMED_ROLLED_BACK && verdict == wire::COMMITTED)
      line_.push_back({id, undelayed(messages), false});
    state = verdict;
    if (verdict != wire::COMMITTED) std::erase_if(line_, [&](const Party& party) { return party.id == id; });
    for (Party& party : line_) party.committed = party.committed || party.id == id;
    for (const Outgoing& message : messages) {
      if (verdict == wire::ROLLED_BACK) states_[message.body] = "DISCARDED";
      if (verdict != wire::COMMITTED) continue;
      states_[message.body] = message.delay > 0ms ? "DELAYED" : "WAITING";
      if (message.delay > 0ms) timers_.emplace(now_ + message.delay + 1ms, message);
    }
    release();
    return true;
  }

  // Returns true if the message will never be delivered.
  bool cancel(const std::string& body) {
    if (std::erase_if(timers_, [&](const auto& timer) { return timer.second.body == body; }) > 0)
      states_[body] = "CANCELLED";
    return states_.at(body) == "CANCELLED" || states_.at(body) == "DISCARDED";
  }

  void pass(Duration time) {
    for (now_ += time; !timers_.empty() && timers_.begin()->first <= now_; timers_.erase(timers_.begin())) {
      states_[timers_.begin()->second.body] = "WAITING";
      line_.push_back({{}, {timers_.begin()->second}, true});
      release();
    }
  }

  void acknowledge(const std::string& body) { find(body).settled = true; }

  void fail(const std::string& body) {
    Visible& message = find(body);
    message.due = now_ + kRetryDelay;
    if (++message.failures < kMaxAttempts) return;
    message.dead = true;
    message.settled = !blocks_ || message.key.empty();
  }

  // redrive() and purge() return how many dead letters there were.
  int redrive() {
    return withdraw([](Visible& message) { message = {message.body, message.key}; });
  }
  int purge() {
    return withdraw([](Visible& message) { message.settled = true; });
  }

  // There must be no dead letters.
  void rewind() {
    for (Visible& message : visible_) message = {message.body, message.key};
  }

  // What a consumer with unlimited credit holds, with the attempt that it is at.
  [[nodiscard]] std::map<std::string, int> out() const {
    std::map<std::string, int> held;
    std::set<std::string> taken_keys;
    for (const Visible& message : visible_) {
      if (message.settled || (!message.key.empty() && !taken_keys.insert(message.key).second)) continue;
      if (!message.dead && message.due <= now_) held[message.body] = message.failures + 1;
    }
    return held;
  }

  [[nodiscard]] const std::string& state_of(const std::string& body) const { return states_.at(body); }
  [[nodiscard]] std::int64_t backlog() const { return std::ranges::count(visible_, false, &Visible::settled); }

 private:
  struct Party {
    TxnId id;
    std::vector<Outgoing> messages;
    bool committed;
  };
  struct Visible {
    std::string body;
    std::string key;
    int failures = 0;
    Duration due{};
    bool settled = false;
    bool dead = false;
  };

  static std::vector<Outgoing> undelayed(std::vector<Outgoing> messages) {
    std::erase_if(messages, [](const Outgoing& message) { return message.delay > 0ms; });
    return messages;
  }

  void release() {
    std::set<std::string> taken_keys;
    std::erase_if(line_, [&](const Party& party) {
      const auto is_behind = [&](const Outgoing& message) {
        return !message.ordering_key.empty() && taken_keys.contains(message.ordering_key);
      };
      const bool goes = party.committed && std::ranges::none_of(party.messages, is_behind);
      for (const Outgoing& message : party.messages) {
        if (!goes) taken_keys.insert(message.ordering_key);
        if (goes) visible_.push_back({message.body, message.ordering_key});
        if (goes) states_[message.body] = "VISIBLE";
      }
      return goes;
    });
  }

  template <class Change>
  int withdraw(Change change) {
    int count = 0;
    for (Visible& message : visible_) {
      if (!std::exchange(message.dead, false)) continue;
      change(message);
      ++count;
    }
    return count;
  }

  Visible& find(const std::string& body) { return *std::ranges::find(visible_, body, &Visible::body); }

  bool blocks_;
  Duration now_{};
  std::map<TxnId, std::pair<wire::TransactionState, std::vector<Outgoing>>> transactions_;
  std::list<Party> line_;
  std::multimap<Duration, Outgoing> timers_;
  std::vector<Visible> visible_;
  std::map<std::string, std::string> states_;
};

}  // namespace halfmq::test
