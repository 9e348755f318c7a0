#pragma once

#include <span>

#include "broker/core/retention/segment_scan.hpp"

namespace halfmq::broker {

// Tells the compactor which items of an old segment are still needed, and builds the records that copy them forward. A
// copy includes all that replay would have learnt from the records that are dropped. Every call may throw NotLoaded.
class Relocator {
 public:
  struct Relocation {
    record::Record record;  // Empty if none of the items is needed.
    std::string payload;
    std::size_t items = 0;  // How many of the given items this covers, needed or not.

    [[nodiscard]] bool empty() const { return record.kind_case() == record::Record::KIND_NOT_SET; }
  };

  explicit Relocator(const State& state) : state_(state) {}

  // Roughly how many bytes a copy of the item would take. Zero if it is not needed.
  [[nodiscard]] std::uint64_t weigh(const StoredItem& item) const;

  // Relocates the first item, and possibly some that follow it. If the first belongs to an undecided transaction,
  // `items` must include all of that transaction's messages.
  [[nodiscard]] Relocation relocate(std::span<const StoredItem> items) const;

 private:
  [[nodiscard]] bool is_needed_at(Address address) const;
  // Where a committed message is, if it is needed.
  [[nodiscard]] std::optional<Address> home_of(const StoredItem& item) const;

  [[nodiscard]] std::uint64_t weigh_workflow(const StoredItem& item) const;
  void relocate_workflow(const StoredItem& item, Relocation& out) const;
  void relocate_held(const HeldTxn& txn, std::span<const StoredItem> items, Relocation& out) const;
  void relocate_entry(const StoredItem& item, Address address, const Entry& entry, Relocation& out) const;

  const State& state_;
};

}  // namespace halfmq::broker
