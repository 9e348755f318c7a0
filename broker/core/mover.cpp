#include "broker/core/mover.hpp"

#include "broker/core/whereabouts.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

// The pages of that many fit in the cache together.
constexpr std::size_t kEntriesPerRecord = 128;

void describe_keys(std::string_view encoded, record::Stored& stored) {
  wire::Content content;
  wire::decode(encoded, content);
  for (const Digest key : lookup_keys(content)) stored.add_keys(raw(key));
}

void describe(const Outcome& outcome, record::Moved::Outcome& out) {
  out.set_prepared_at(unix_ms(outcome.prepared_at));
  out.set_decided_at(unix_ms(outcome.decided_at));
  out.set_first(raw(outcome.first));
  out.set_checks(outcome.checks);
  out.set_messages(outcome.messages);
  out.set_state(static_cast<wire::TransactionState>(outcome.state));
  out.set_decider(static_cast<wire::Decider>(outcome.decider));
}

}  // namespace

bool Mover::is_needed_at(Address address) const {
  const Topic* topic = state_.topics().owner_of(address);
  return topic != nullptr ? !topic->gone.contains(address) : state_.topics().pinned().contains(address);
}

std::optional<Address> Mover::home_of(const Parcel& parcel) const {
  if (parcel.discarded) return std::nullopt;
  std::optional<Address> address = parcel.letter ? parcel.letter : parcel.placed_at;
  if (!address || is_pending(*address)) {
    const Whereabouts found = locate_if_known(state_, parcel.id);
    // A message of a deleted topic may be the ticket of others that wait.
    const bool waits = is_pending(found.address) && state_.lineup().has(found.address);
    if (waits || found.state == wire::Trace::DELAYED || found.state == wire::Trace::WAITING) return found.address;
    address = found.address;
  }
  return is_needed_at(*address) ? address : std::nullopt;
}

std::uint64_t Mover::weigh_workflow(const Parcel& parcel) const {
  const Workflows& workflows = state_.workflows();
  if (parcel.cohort) return workflows.has_cohort(*parcel.cohort) ? Workflows::weight_of(parcel.bytes.size()) : 0;
  const OpenWorkflow* open = workflows.find(parcel.workflow.value_or(Serial{}));
  return open != nullptr && open->position == parcel.position ? open->bytes : 0;
}

void Mover::restate_workflow(const Parcel& parcel, Restatement& out) const {
  out.parcels = 1;
  if (weigh_workflow(parcel) == 0) return;
  const Serial serial = parcel.workflow.value_or(Serial{});
  auto& stated = *out.record.mutable_workflow_stated();
  stated.set_serial(raw(serial));
  stated.set_is_copy(true);
  if (parcel.cohort) stated.set_cohort(*parcel.cohort);
  out.payload =
      parcel.cohort ? std::string(parcel.bytes) : state_.workflows().open().at(serial).workflow.SerializeAsString();
}

std::uint64_t Mover::weigh(const Parcel& parcel) const {
  if (parcel.workflow) return weigh_workflow(parcel);
  const std::uint64_t bytes = blocks_of(parcel.bytes.size()) * kBlockBytes;
  const HeldTxn* txn = parcel.letter ? nullptr : state_.ledger().held(parcel.id.transaction);
  if (txn == nullptr) return home_of(parcel) ? bytes : 0;
  return bytes + txn->group.size() + txn->checker.size() + txn->alias.size() +
         txn->messages.at(parcel.id.index).topic.size();
}

Mover::Restatement Mover::restate(std::span<const Parcel> parcels) const {
  const Parcel& first = parcels.front();
  const TxnId id = first.id.transaction;
  Restatement out;
  if (first.workflow) {
    restate_workflow(first, out);
    return out;
  }
  if (first.letter) {
    out.parcels = 1;
    if (!home_of(first)) return out;
    const Entry entry = loaded(state_.topics().stored_entry(*first.letter));
    if (entry.content.position == first.position) restate_entry(first, *first.letter, entry, out);
    return out;
  }

  if (const HeldTxn* txn = state_.ledger().held(id)) {
    out.parcels = txn->messages.size();
    // Otherwise it was moved before a restart.
    if (txn->messages.front().content.position == first.position) restate_held(*txn, parcels.first(out.parcels), out);
    return out;
  }

  for (const Parcel& parcel : parcels.first(std::min(parcels.size(), kEntriesPerRecord))) {
    if (parcel.letter || parcel.workflow || parcel.id.transaction != id) break;
    ++out.parcels;
    const auto address = home_of(parcel);
    if (!address) continue;
    const Entry entry = loaded(state_.topics().entry(*address));
    if (entry.content.position == parcel.position) restate_entry(parcel, *address, entry, out);
  }
  if (!out.record.has_moved()) return out;
  id.copy_to(*out.record.mutable_moved()->mutable_id());
  if (const auto outcome = state_.ledger().find(id)) describe(*outcome, *out.record.mutable_moved()->mutable_outcome());
  return out;
}

void Mover::restate_held(const HeldTxn& txn, std::span<const Parcel> parcels, Restatement& out) const {
  auto& moved = *out.record.mutable_moved();
  parcels.front().id.transaction.copy_to(*moved.mutable_id());
  describe(txn.outcome, *moved.mutable_outcome());
  moved.set_presumed_at_ms(to_millis(txn.presumed_at));
  if (state_.lineup().has(txn.outcome.first)) state_.lineup().describe(txn.outcome.first, *moved.add_parties());

  auto& held = *moved.mutable_held();
  held.set_group(txn.group);
  held.set_checker(txn.checker);
  held.set_alias(txn.alias);
  held.set_born(unix_ms(txn.born));
  txn.notes.copy_to(*held.mutable_notes());
  held.set_check_when_orphaned(txn.check_when_orphaned);
  if (txn.first_check_after) held.set_first_check_after_ms(to_millis(*txn.first_check_after));
  for (const Parcel& parcel : parcels) {
    const Half& half = txn.messages.at(parcel.id.index);
    auto& stored = *held.add_messages();
    stored.set_size(half.content.size);
    stored.set_ordering(raw(half.ordering));
    stored.set_tag(raw(half.tag));
    stored.set_topic(half.topic);
    stored.set_delay_ms(to_millis(half.delay.from_commit));
    stored.set_deliver_at(unix_ms(half.delay.until));
    stored.set_queue(raw(half.queue));
    describe_keys(parcel.bytes, stored);
    out.payload += parcel.bytes;
  }
}

void Mover::restate_entry(const Parcel& parcel, Address address, const Entry& entry, Restatement& out) const {
  auto& moved = *out.record.mutable_moved();
  auto& restated = *moved.add_entries();
  restated.set_address(raw(address));
  restated.set_index(entry.index);
  restated.set_ordinal(entry.ordinal);
  restated.set_visible_at(unix_ms(entry.visible_at));
  restated.set_uptime_ms(to_millis(entry.uptime));
  auto& stored = *restated.mutable_stored();
  stored.set_size(static_cast<std::uint32_t>(parcel.bytes.size()));
  out.payload += parcel.bytes;
  if (parcel.letter) return restated.set_origin(raw(entry.origin));

  stored.set_ordering(raw(entry.ordering));
  stored.set_tag(raw(entry.tag));
  describe_keys(parcel.bytes, stored);
  if (!is_pending(address)) return;
  restated.set_topic_id(raw(entry.destination));
  stored.set_queue(raw(entry.queue));
  restated.set_is_timer(state_.schedule().has(address));
  restated.set_by_own_clock(entry.clock == Clock::own);
  if (state_.lineup().has(address)) state_.lineup().describe(address, *moved.add_parties());
}

}  // namespace halfmq::broker
