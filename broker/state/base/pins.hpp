#pragma once

#include <set>

#include "broker/state/base/address_set.hpp"

namespace halfmq::broker {

// The addresses of the messages that dead letters keep from expiring. It is a multiset, because several dead letters
// can pin the same message.
class Pins {
 public:
  void add(Address address) {
    once_.contains(address) ? void(again_.insert(address)) : once_.insert(address, after(address));
  }
  void remove(Address address) {
    if (!again_.extract(address)) once_.erase(address, after(address));
  }

  [[nodiscard]] const AddressSet& addresses() const { return once_; }

  // Visits each address as many times as it is pinned.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [first, end] : once_.ranges()) {
      for (Address address = first; address < end; address = after(address)) visit(address);
    }
    for (const Address address : again_) visit(address);
  }

  // Encodes the ranges as AddressSet does, followed by a one-address range for each additional pin.
  void copy_to(AddressSet::Encoded& encoded) const {
    once_.copy_to(encoded);
    for (const Address address : again_) {
      encoded.Add(raw(address));
      encoded.Add(raw(address) + 1);
    }
  }

 private:
  AddressSet once_;
  std::multiset<Address> again_;
};

}  // namespace halfmq::broker
