#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <vector>

#include <array>
#include "broker/state/base/rows.hpp"
#include "broker/state/base/types.hpp"
#include "proto/checkpoint.pb.h"

namespace halfmq::broker {

[[nodiscard]] record::OrderingEntry::Waiting to_row(const Pending& message);
[[nodiscard]] Pending from_row(const record::OrderingEntry::Waiting& row);

// The delayed messages, in one heap per clock, ordered by due time and then by commit. Each takes 32 bytes here.
class DelayQueue {
 public:
  struct Timer {
    Time due;
    Pending message;
  };

  [[nodiscard]] const Timer* first(Clock clock) const {
    return timers(clock).empty() ? nullptr : &timers(clock).front();
  }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool has(Address address) const;
  // The whole heap, which may include removed timers. Check each with has().
  [[nodiscard]] const std::deque<Timer>& timers(Clock clock) const { return heaps_.at(raw(clock)); }

  void add(const Timer& timer, Clock clock);
  // Does nothing if the address has no timer.
  void remove(Address address);

  // Adds the rows that changed since the last call. load() reads them back; it blocks.
  void save(storage::RowChanges& changes);
  void load(storage::Index& index);
  [[nodiscard]] std::size_t unsaved_rows() const { return unsaved_.size() + stale_rows_.size(); }

 private:
  void mark(Address address);
  void prune(std::deque<Timer>& heap);

  // These are deques because a vector would hold two copies of its contents while it grows. A removed timer may stay in
  // its heap, but never at the top.
  std::array<std::deque<Timer>, 2> heaps_;
  std::size_t probes_ = 0;
  boost::unordered_flat_map<std::uint64_t, std::uint64_t> present_;  // A sparse bitmap of the addresses with a timer.
  std::size_t size_ = 0;
  std::vector<std::pair<Timer, Clock>> unsaved_;
  Address highest_saved_{};
  std::vector<Address> stale_rows_;
};

}  // namespace halfmq::broker
