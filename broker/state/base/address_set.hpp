#pragma once

#include <cstdint>
#include <map>

#include <vector>
#include "broker/state/base/types.hpp"

namespace halfmq::broker {

// A set of addresses, kept as ranges. A group's progress takes one range per queue, plus one for each gap.
class AddressSet {
 public:
  // Two numbers per range: its first address, and the address past its last.
  using Encoded = google::protobuf::RepeatedField<std::uint64_t>;

  AddressSet() = default;
  explicit AddressSet(const Encoded& encoded);
  void copy_to(Encoded& encoded) const;

  void insert(Address first, Address end);
  void erase(Address first, Address end);

  // `address` itself, if it is not in the set; otherwise the end of its range.
  [[nodiscard]] Address first_absent_from(Address address) const;
  // The first address of the set from `address` on, if that is below `end`; otherwise `end`.
  [[nodiscard]] Address first_present_from(Address address, Address end) const;
  // The start of the range that holds the address before `address`. If none does, `address` itself.
  [[nodiscard]] Address start_before(Address address) const;
  // How many of the set's addresses are below `address`. The first call after a change walks all ranges.
  [[nodiscard]] std::uint64_t count_below(Address address) const;
  [[nodiscard]] bool contains(Address address) const { return first_absent_from(address) != address; }

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const std::map<Address, Address>& ranges() const { return ranges_; }

 private:
  std::map<Address, Address> ranges_;
  std::uint64_t size_ = 0;
  mutable std::vector<std::pair<Address, std::uint64_t>> counts_;  // Each range's end, and the count below that.
};

[[nodiscard]] Address first_in_neither(const AddressSet& one, const AddressSet& other, Address from);

}  // namespace halfmq::broker
