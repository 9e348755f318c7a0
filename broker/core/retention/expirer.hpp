#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <string>

#include "broker/core/common/retention.hpp"
#include "broker/core/consume/dispatcher.hpp"

namespace halfmq::broker {

// Decides which messages go: those that are old and that every group has finished with, and those past a limit that
// their topic has asked for. Never one that has a dead letter. It goes round the topics, a bounded step at a time.
class Expirer {
 public:
  Expirer(Journal& journal, Dispatcher& dispatcher, Host& host, Retention retention)
      : journal_(journal), state_(journal.state()), dispatcher_(dispatcher), host_(host), retention_(retention) {}

  // A group or a limit has been changed, so the next round looks at every topic.
  void look_anew() { must_look_anew_ = true; }

  void advance();
  [[nodiscard]] Time next_deadline() const;

 private:
  // What one record takes from one topic.
  struct Harvest {
    AddressSet addresses;
    std::uint64_t blocks = 0;

    void take(Address address, const Entry& entry);
    [[nodiscard]] bool is_full() const;
  };

  struct Outlook {
    Duration due = kForever;    // When its next message comes of age.
    Duration rested{};          // It is left alone until then.
    bool held_up = false;       // It has old messages that a group has not finished with.
    std::uint64_t records = 0;  // How many there were when it was looked at.
  };

  [[nodiscard]] Duration next_round() const;
  [[nodiscard]] bool needs_a_look(const Topic& topic) const;

  // Each returns false if it has to be called again.
  [[nodiscard]] bool look_at(const Topic& topic);
  [[nodiscard]] bool gather_by_age(const Topic& topic, const Queue& queue, Harvest& harvest);
  [[nodiscard]] bool gather_by_size(const Topic& topic, Harvest& harvest);
  void record(const Topic& topic, const Harvest& harvest);

  [[nodiscard]] Address first_kept(const Topic& topic, Address from) const;
  // If every group has finished with the message at `from`, the range from there that they have all finished with.
  // Otherwise an empty range, at the next address where one may begin.
  [[nodiscard]] std::pair<Address, Address> finished_from(const Topic& topic, Address from, Address end);
  [[nodiscard]] std::optional<Entry> read(Address address);

  Journal& journal_;
  const State& state_;
  Dispatcher& dispatcher_;
  Host& host_;
  Retention retention_;
  boost::unordered_flat_map<TopicId, Outlook> outlooks_;
  Duration earliest_{};
  Duration last_round_{};
  std::uint64_t records_seen_ = 0;
  bool must_look_anew_ = false;

  // Where the round under way stands.
  std::optional<std::string> topic_;
  Address resume_at_{};
  Outlook outlook_;
  bool awaits_page_ = false;
  std::size_t work_ = 0;  // How many topics, messages and groups this step has looked at.
};

}  // namespace halfmq::broker
