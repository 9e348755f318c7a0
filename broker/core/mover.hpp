#pragma once

#include <span>

#include "broker/core/manifest.hpp"

namespace halfmq::broker {

// Says which bytes of the log are still needed, and restates them whole: with all that replay would have learnt from
// the records that are about to go. Every call may throw NotLoaded.
class Mover {
 public:
  struct Restatement {
    record::Record record;  // Empty if none of the parcels is needed.
    std::string payload;
    std::size_t parcels = 0;  // How many it has dealt with.

    [[nodiscard]] bool empty() const { return record.kind_case() == record::Record::KIND_NOT_SET; }
  };

  explicit Mover(const State& state) : state_(state) {}

  // About how many bytes it would take to restate it. Zero if it is not needed.
  [[nodiscard]] std::uint64_t weigh(const Parcel& parcel) const;

  // Deals with the first of the parcels, and with some that follow it. Those of an undecided transaction must all be
  // there.
  [[nodiscard]] Restatement restate(std::span<const Parcel> parcels) const;

 private:
  [[nodiscard]] bool is_needed_at(Address address) const;
  // Where a committed message is, if it is needed.
  [[nodiscard]] std::optional<Address> home_of(const Parcel& parcel) const;

  [[nodiscard]] std::uint64_t weigh_workflow(const Parcel& parcel) const;
  void restate_workflow(const Parcel& parcel, Restatement& out) const;
  void restate_held(const HeldTxn& txn, std::span<const Parcel> parcels, Restatement& out) const;
  void restate_entry(const Parcel& parcel, Address address, const Entry& entry, Restatement& out) const;

  const State& state_;
};

}  // namespace halfmq::broker
