#include "broker/state/base/address_set.hpp"

namespace halfmq::broker {

AddressSet::AddressSet(const Encoded& encoded) {
  for (int at = 0; at + 1 < encoded.size(); at += 2) insert(Address{encoded[at]}, Address{encoded[at + 1]});
}

void AddressSet::copy_to(Encoded& encoded) const {
  for (const auto& [first, end] : ranges_) {
    encoded.Add(raw(first));
    encoded.Add(raw(end));
  }
}

void AddressSet::insert(Address first, Address end) {
  if (first >= end) return;
  counts_.clear();
  auto next = ranges_.upper_bound(first);
  const bool extends = next != ranges_.begin() && std::prev(next)->second >= first;
  Address& grown_end = (extends ? std::prev(next) : ranges_.emplace_hint(next, first, first))->second;
  for (; next != ranges_.end() && next->first <= end; next = ranges_.erase(next)) {
    size_ += raw(next->first) - raw(grown_end);
    grown_end = next->second;
  }
  if (grown_end < end) size_ += raw(end) - raw(std::exchange(grown_end, end));
}

void AddressSet::erase(Address first, Address end) {
  counts_.clear();
  auto range = ranges_.upper_bound(first);
  if (range != ranges_.begin() && std::prev(range)->second > first) --range;
  while (first < end && range != ranges_.end() && range->first < end) {
    const auto [from, to] = *range;
    range = ranges_.erase(range);
    size_ -= raw(std::min(to, end)) - raw(std::max(from, first));
    if (from < first) ranges_.emplace(from, first);
    if (end < to) ranges_.emplace(end, to);
  }
}

Address AddressSet::first_absent_from(Address address) const {
  const auto next = ranges_.upper_bound(address);
  return next == ranges_.begin() ? address : std::max(address, std::prev(next)->second);
}

Address AddressSet::first_present_from(Address address, Address end) const {
  if (contains(address)) return std::min(address, end);
  const auto next = ranges_.upper_bound(address);
  return next == ranges_.end() ? end : std::min(next->first, end);
}

Address AddressSet::start_before(Address address) const {
  const auto next = ranges_.lower_bound(address);
  return next != ranges_.begin() && std::prev(next)->second >= address ? std::prev(next)->first : address;
}

std::uint64_t AddressSet::count_below(Address address) const {
  if (counts_.empty()) {
    std::uint64_t count = 0;
    for (const auto& [first, end] : ranges_) counts_.emplace_back(end, count += raw(end) - raw(first));
  }
  const Address start = start_before(address);
  const auto later = std::ranges::upper_bound(counts_, std::pair(start, UINT64_MAX));
  return (later == counts_.begin() ? 0 : std::prev(later)->second) + raw(address) - raw(start);
}

Address first_in_neither(const AddressSet& one, const AddressSet& other, Address from) {
  for (;;) {
    const Address absent = one.first_absent_from(from);
    from = other.first_absent_from(absent);
    if (from == absent) return from;
  }
}

}  // namespace halfmq::broker
