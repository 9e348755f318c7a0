#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <map>
#include <memory>
#include <set>

#include "broker/core/pull/offsets.hpp"

namespace halfmq::broker {

struct PullFace;

// The queue that a group's consumers know as %RETRY% plus the group's name. It lists the messages that the group has
// set aside, and gives each an offset when it falls due. No message is copied, and the offsets are not stored. They
// start from the clock, so an offset from before a restart lies below the queue and settles nothing.
class RetryQueue {
 public:
  // Throws a Refusal if the group has members that the Dispatcher serves.
  RetryQueue(PullFace& core, const Group& group);

  [[nodiscard]] const Group& group() const { return group_; }
  [[nodiscard]] std::uint64_t begin() const { return begin_; }
  [[nodiscard]] std::uint64_t end() const { return begin_ + items_.size(); }
  [[nodiscard]] Time next_due() const { return waiting_.empty() ? kNever : waiting_.begin()->first; }

  // Gives offsets to the messages that have fallen due.
  void refresh(Time now);
  // Makes the next refresh() reread what the group has set aside, as it must after a redrive.
  void look_anew() { must_look_anew_ = true; }
  // Schedules the message's next retry. Call this after the failure has been recorded.
  void sent_back(Address address);

  // As Offsets::read(). `offsets` receives the offset of each message that is taken.
  [[nodiscard]] std::uint64_t read(std::uint64_t from, Scan& scan, std::vector<std::uint64_t>& offsets) const;
  void commit(std::uint64_t offset);

 private:
  // Null unless the message is still set aside.
  [[nodiscard]] const Progress* progress_of(Address address) const;
  [[nodiscard]] Time due_of(Address address) const;
  [[nodiscard]] bool is_current(std::uint64_t offset) const;

  PullFace& core_;
  const Group& group_;
  Registration registration_;
  bool must_look_anew_ = true;
  std::set<std::pair<Time, Address>> waiting_;
  std::uint64_t begin_;
  std::deque<Address> items_;
  // Each message's current offset. Any other entry for it in items_ is stale.
  boost::unordered_flat_map<Address, std::uint64_t> numbers_;
};

// The retry queues of all groups. A group's queue exists for as long as some connection holds it.
class RetryQueues {
 public:
  [[nodiscard]] std::shared_ptr<RetryQueue> find(const std::string& group) const;
  [[nodiscard]] std::shared_ptr<RetryQueue> open(PullFace& core, const Group& group);
  void look_anew();

 private:
  std::map<std::string, std::weak_ptr<RetryQueue>> queues_;
};

}  // namespace halfmq::broker
