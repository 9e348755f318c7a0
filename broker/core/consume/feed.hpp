#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "broker/core/common/timers.hpp"
#include "broker/core/filter/filter.hpp"
#include "broker/state/tables/groups.hpp"
#include "broker/state/tables/topics.hpp"

namespace halfmq::broker {

struct Delivery {
  Address address{};
  Entry entry;
  std::uint32_t attempt = 1;
  std::optional<storage::Extent> failure;  // For a dead letter, where its failure is stored.
  bool passes_filter = true;
};

// Fills in `out`, except for the content and the failure, which are left blank.
void describe(const Delivery& delivery, wire::Delivery& out);

// Chooses a group's next message from one topic: first those that were given back, then the oldest of any queue.
// It holds a cursor per queue, never the backlog. The topic and the group must outlive it.
//
// Messages that must keep their order share a lane: one per ordering key, or one per queue if the group uses queue
// order. Only a lane's first message is delivered, and it occupies the lane until it is settled. The cursors move on
// past the lane's other messages, which wait.
class Feed {
 public:
  // With this many messages retrying or blocking, the group gets no new ones until some of those are settled.
  static constexpr std::size_t kMaxRetries = 50'000;
  // Once this many messages wait in lanes, a queue's cursor stops at the next message that would have to wait.
  static constexpr std::size_t kLookAhead = 100'000;

  Feed(const Topics& topics, Matcher& matcher, const Topic& topic, const Group& group);

  [[nodiscard]] const Topic& topic() const { return topic_; }
  [[nodiscard]] const Group& group() const { return group_; }

  // Returns nothing if no message is ready, if the next is being read from the disk, or if `budget` is used up.
  // Each new message that it looks at takes one from `budget`.
  [[nodiscard]] std::optional<Delivery> take(Time now, int& budget);
  [[nodiscard]] bool awaits_page() const { return awaits_page_; }
  [[nodiscard]] Time next_retry() const { return retries_.empty() ? kNever : retries_.begin()->first; }

  // The messages that take() skipped because of the group's filter. The caller must settle them.
  [[nodiscard]] std::vector<Address> take_unwanted() { return std::exchange(unwanted_, {}); }

  // Has a taken message offered again: at once, or when the retry that has been recorded for it is due.
  void give_back(Address address) { returned_.push_back(address); }
  void settled(Address address);
  [[nodiscard]] bool has_lane(Address taken) const { return firsts_.contains(taken); }
  // The message that occupies the lane of this one, if any does. It is slow, and meant for an operator.
  [[nodiscard]] std::optional<Address> first_in_lane_of(const Delivery& delivery) const;

  // Drops the cached log positions. Call this after compaction has relocated messages.
  void forget_positions() {
    for (Cursor& cursor : cursors_) cursor.head.reset();
  }

  // Rereads the group's progress and filter, after either has changed. `held` are the messages that members hold.
  void restart(const std::vector<Address>& held);

 private:
  enum class Lane : std::uint64_t {};

  struct Cursor {
    Address next{};
    std::optional<Delivery> head;  // The message at `next`, once it has been read.
  };

  [[nodiscard]] std::optional<Delivery> take_returned(Time now);
  [[nodiscard]] std::optional<Delivery> take_new(Time now, int& budget);
  [[nodiscard]] std::optional<Delivery> take_oldest_head();
  [[nodiscard]] std::optional<Delivery> read(Address address);
  [[nodiscard]] Lane lane_of(const Delivery& delivery) const;

  // Each says whether the message may be delivered. If not, it has filed the message as unwanted, waiting in its lane
  // or waiting for its retry, unless it is already settled.
  [[nodiscard]] bool is_wanted(const Delivery& delivery);
  [[nodiscard]] bool enters_lane(const Delivery& delivery);
  [[nodiscard]] bool is_due(Delivery& delivery, Time now);

  const Topics& topics_;
  Matcher& matcher_;
  const Topic& topic_;
  const Group& group_;
  const Progress& progress_;
  Filter filter_;
  std::vector<Cursor> cursors_;
  std::deque<Address> returned_;
  std::multimap<Time, Address> retries_;
  std::vector<Address> unwanted_;

  boost::unordered_flat_set<Lane> busy_;
  boost::unordered_flat_map<Address, Lane> firsts_;
  std::multimap<Lane, Address> waiting_;
  boost::unordered_flat_set<Address> taken_before_restart_;
  bool awaits_page_ = false;
};

}  // namespace halfmq::broker
