#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "broker/core/common/timers.hpp"
#include "broker/state/tables/groups.hpp"
#include "broker/state/tables/topics.hpp"

namespace halfmq::broker {

struct Delivery {
  Address address{};
  Entry entry;
  std::uint32_t attempt = 1;
  std::optional<storage::Extent> failure;  // Of a dead letter.
};

// All but its content and its failure, which are left blank.
void describe(const Delivery& delivery, wire::Delivery& out);

[[nodiscard]] bool passes_filter(const record::Terms& terms, Digest tag);

// Chooses which message of one topic one group gets next: those that came back, then the oldest of any queue.
// It holds a cursor per queue, never the backlog. The topic, the group and its terms must outlive it unchanged.
//
// Messages that must keep their order share a lane: that of their ordering key, or in queue order, of their queue. A
// lane's first message is out, or on its way back, until it is settled. The cursors move on past the others, which
// wait.
class Feed {
 public:
  // With this many messages retrying or blocking, the group gets no new ones until some of those are settled.
  static constexpr std::size_t kMaxRetries = 50'000;
  // With this many waiting in their lanes, a queue stops at the next that would have to.
  static constexpr std::size_t kLookAhead = 100'000;

  Feed(const Topics& topics, const Topic& topic, const Group& group);

  [[nodiscard]] const Topic& topic() const { return topic_; }
  [[nodiscard]] const Group& group() const { return group_; }

  // Nothing if no message is ready, or if the next is in a page that is being loaded.
  // Likewise once it has looked at `budget` new messages, which it counts down.
  [[nodiscard]] std::optional<Delivery> take(Time now, int& budget);
  [[nodiscard]] bool awaits_page() const { return awaits_page_; }
  [[nodiscard]] Time next_retry() const { return retries_.empty() ? kNever : retries_.begin()->first; }

  // The messages that take() has found the group not to want. The caller has them settled.
  [[nodiscard]] std::vector<Address> take_unwanted() { return std::exchange(unwanted_, {}); }

  // A message that was taken comes back: at once, or when the retry that has been recorded for it is due.
  void give_back(Address address) { returned_.push_back(address); }
  void settled(Address address);
  [[nodiscard]] bool has_lane(Address taken) const { return firsts_.contains(taken); }

  // Messages have been stored anew elsewhere.
  void forget_positions() {
    for (Cursor& cursor : cursors_) cursor.head.reset();
  }

  // Reads the group's progress anew, after messages have been reopened or unblocked. `held` are those that are out.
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

  // Each says whether the message may go on. If not, it has put the message where that belongs.
  [[nodiscard]] bool is_wanted(const Delivery& delivery);
  [[nodiscard]] bool enters_lane(const Delivery& delivery);
  [[nodiscard]] bool is_due(Delivery& delivery, Time now);

  const Topics& topics_;
  const Topic& topic_;
  const Group& group_;
  const Progress& progress_;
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
