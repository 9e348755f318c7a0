#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <map>
#include <set>
#include <vector>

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
    const auto& heap = heaps_.at(raw(clock));
    return heap.empty() ? nullptr : &heap.front();
  }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool has(Address address) const;
  // In no particular order.
  [[nodiscard]] std::vector<Pending> all() const;

  void add(const Timer& timer, Clock clock);
  // Does nothing if the address has no timer.
  void remove(Address address);

  // While an open transaction that would cancel a timer holds it back, first() passes over it. Holds are not saved,
  // since they follow from the open transactions. Both calls can be repeated.
  void hold_back(Address address, TxnId by);
  void let_go(Address address, TxnId by);

  // Adds the rows that changed since the last call. load() reads them back; it blocks.
  void save(storage::RowChanges& changes);
  void load(storage::Index& index);
  [[nodiscard]] std::size_t unsaved_rows() const { return unsaved_.size() + stale_rows_.size(); }

 private:
  void mark(Address address);
  [[nodiscard]] bool is_held_back(Address address) const;
  void push(const Timer& timer, Clock clock);
  void prune(Clock clock);

  // These are deques because a vector would hold two copies of its contents while it grows. A removed timer may stay in
  // its heap, but never at the top.
  std::array<std::deque<Timer>, 2> heaps_;
  std::set<std::pair<Address, TxnId>> holds_;
  std::map<Address, std::pair<Timer, Clock>> parked_;  // Timers that were held back when they reached the top.
  std::size_t probes_ = 0;
  boost::unordered_flat_map<std::uint64_t, std::uint64_t> present_;  // A sparse bitmap of the addresses with a timer.
  std::size_t size_ = 0;
  std::vector<std::pair<Timer, Clock>> unsaved_;
  Address highest_saved_{};
  std::vector<Address> stale_rows_;
};

}  // namespace halfmq::broker
