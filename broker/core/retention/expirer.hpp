#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <string>

#include "broker/core/common/retention.hpp"
#include "broker/core/consume/dispatcher.hpp"

namespace halfmq::broker {

// Expires messages: those that are older than the retention and that every group has finished with, and those beyond
// their topic's age or size limit. A message that has a dead letter never expires. The topics are examined in rounds, a
// bounded step at a time.
class Expirer {
 public:
  Expirer(Journal& journal, Dispatcher& dispatcher, Host& host, Retention retention)
      : journal_(journal), state_(journal.state()), dispatcher_(dispatcher), host_(host), retention_(retention) {}

  // Makes the next round examine every topic. Call this when a group or a limit has changed.
  void look_anew() { must_look_anew_ = true; }

  void advance();
  [[nodiscard]] Time next_deadline() const;

 private:
  // The messages of one topic that one record expires.
  struct Harvest {
    AddressSet addresses;
    std::uint64_t blocks = 0;

    void take(Address address, const Entry& entry);
    [[nodiscard]] bool is_full() const;
  };

  // What the last look at a topic found, which decides when to look again.
  struct Outlook {
    Duration due = kForever;    // The uptime at which its next message is old enough to expire.
    Duration rested{};          // The topic is not examined for age before this uptime.
    bool held_up = false;       // It has old messages that a group has not finished with.
    std::uint64_t records = 0;  // Journal::records() at the last look.
  };

  [[nodiscard]] Duration next_round() const;
  [[nodiscard]] bool needs_a_look(const Topic& topic) const;

  // Each returns false if it has to be called again.
  [[nodiscard]] bool look_at(const Topic& topic);
  [[nodiscard]] bool gather_by_age(const Topic& topic, const Queue& queue, Harvest& harvest);
  [[nodiscard]] bool gather_by_size(const Topic& topic, Harvest& harvest);
  void record(const Topic& topic, const Harvest& harvest);

  [[nodiscard]] Address first_kept(const Topic& topic, Address from) const;
  // If every group has finished with the message at `from`, returns the range from there that all have finished with.
  // Otherwise returns an empty range, at the next address where such a range may begin.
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
