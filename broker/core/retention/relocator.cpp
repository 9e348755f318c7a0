#include "broker/core/retention/relocator.hpp"

#include "broker/state/message_location.hpp"
#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

// Few enough that the pages of all these entries fit in the cache together.
constexpr std::size_t kEntriesPerRecord = 128;

void describe_keys(std::string_view encoded, record::Stored& stored) {
  wire::Content content;
  wire::decode(encoded, content);
  for (const Digest key : lookup_keys(content, true)) stored.add_keys(raw(key));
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

bool Relocator::is_needed_at(Address address) const {
  const Topic* topic = state_.topics().owner_of(address);
  return topic != nullptr ? !topic->gone.contains(address) : state_.topics().pinned().contains(address);
}

std::optional<Address> Relocator::home_of(const StoredItem& item) const {
  if (item.discarded) return std::nullopt;
  std::optional<Address> address = item.letter ? item.letter : item.placed_at;
  if (!address || is_pending(*address)) {
    const MessageLocation found = locate_if_known(state_, item.id);
    // Even if its topic was deleted, a message's address may be the id of an ordering entry in which others wait.
    const bool waits = is_pending(found.address) && state_.ordering_queue().has(found.address);
    if (waits || found.state == wire::Trace::DELAYED || found.state == wire::Trace::WAITING) return found.address;
    address = found.address;
  }
  return is_needed_at(*address) ? address : std::nullopt;
}

std::uint64_t Relocator::weigh_workflow(const StoredItem& item) const {
  const Workflows& workflows = state_.workflows();
  if (item.cohort) return workflows.has_cohort(*item.cohort) ? Workflows::weight_of(item.bytes.size()) : 0;
  const OpenWorkflow* open = workflows.find(item.workflow.value_or(Serial{}));
  return open != nullptr && open->position == item.position ? open->bytes : 0;
}

void Relocator::relocate_workflow(const StoredItem& item, Relocation& out) const {
  out.items = 1;
  if (weigh_workflow(item) == 0) return;
  const Serial serial = item.workflow.value_or(Serial{});
  auto& stated = *out.record.mutable_workflow_stated();
  stated.set_serial(raw(serial));
  stated.set_is_copy(true);
  if (item.cohort) stated.set_cohort(*item.cohort);
  out.payload =
      item.cohort ? std::string(item.bytes) : state_.workflows().open().at(serial).workflow.SerializeAsString();
}

std::uint64_t Relocator::weigh(const StoredItem& item) const {
  if (item.workflow) return weigh_workflow(item);
  const std::uint64_t bytes = blocks_of(item.bytes.size()) * kBlockBytes;
  const HeldTxn* txn = item.letter ? nullptr : state_.transactions().held(item.id.transaction);
  if (txn == nullptr) return home_of(item) ? bytes : 0;
  return bytes + txn->group.size() + txn->checker.size() + txn->alias.size() +
         txn->messages.at(item.id.index).topic.size();
}

Relocator::Relocation Relocator::relocate(std::span<const StoredItem> items) const {
  const StoredItem& first = items.front();
  const TxnId id = first.id.transaction;
  Relocation out;
  if (first.workflow) {
    relocate_workflow(first, out);
    return out;
  }
  if (first.letter) {
    out.items = 1;
    if (!home_of(first)) return out;
    const Entry entry = loaded(state_.topics().stored_entry(*first.letter));
    if (entry.content.position == first.position) relocate_entry(first, *first.letter, entry, out);
    return out;
  }

  if (const HeldTxn* txn = state_.transactions().held(id)) {
    out.items = txn->messages.size();
    // If the position differs, the transaction was already relocated before a restart.
    if (txn->messages.front().content.position == first.position) relocate_held(*txn, items.first(out.items), out);
    return out;
  }

  for (const StoredItem& item : items.first(std::min(items.size(), kEntriesPerRecord))) {
    if (item.letter || item.workflow || item.id.transaction != id) break;
    ++out.items;
    const auto address = home_of(item);
    if (!address) continue;
    const Entry entry = loaded(state_.topics().entry(*address));
    if (entry.content.position == item.position) relocate_entry(item, *address, entry, out);
  }
  if (!out.record.has_moved()) return out;
  id.copy_to(*out.record.mutable_moved()->mutable_id());
  if (const auto outcome = state_.transactions().find(id))
    describe(*outcome, *out.record.mutable_moved()->mutable_outcome());
  return out;
}

void Relocator::relocate_held(const HeldTxn& txn, std::span<const StoredItem> items, Relocation& out) const {
  auto& moved = *out.record.mutable_moved();
  items.front().id.transaction.copy_to(*moved.mutable_id());
  describe(txn.outcome, *moved.mutable_outcome());
  moved.set_presumed_at_ms(to_millis(txn.presumed_at));
  if (state_.ordering_queue().has(txn.outcome.first))
    state_.ordering_queue().describe(txn.outcome.first, *moved.add_ordering_entries());

  auto& held = *moved.mutable_held();
  held.set_group(txn.group);
  held.set_checker(txn.checker);
  held.set_alias(txn.alias);
  held.set_born(unix_ms(txn.born));
  txn.notes.copy_to(*held.mutable_notes());
  held.set_check_when_orphaned(txn.check_when_orphaned);
  if (txn.first_check_after) held.set_first_check_after_ms(to_millis(*txn.first_check_after));
  for (const StoredItem& item : items) {
    const Half& half = txn.messages.at(item.id.index);
    auto& stored = *held.add_messages();
    stored.set_size(half.content.size);
    stored.set_ordering(raw(half.ordering));
    stored.set_tag(raw(half.tag));
    stored.set_topic(half.topic);
    stored.set_delay_ms(to_millis(half.delay.from_commit));
    stored.set_deliver_at(unix_ms(half.delay.until));
    stored.set_queue(raw(half.queue));
    if (half.is_withdrawal()) half.withdraws.copy_to(*stored.mutable_withdraws());
    describe_keys(item.bytes, stored);
    out.payload += item.bytes;
  }
}

void Relocator::relocate_entry(const StoredItem& item, Address address, const Entry& entry, Relocation& out) const {
  auto& moved = *out.record.mutable_moved();
  auto& relocation = *moved.add_entries();
  relocation.set_address(raw(address));
  relocation.set_index(entry.index);
  relocation.set_ordinal(entry.ordinal);
  relocation.set_visible_at(unix_ms(entry.visible_at));
  relocation.set_uptime_ms(to_millis(entry.uptime));
  auto& stored = *relocation.mutable_stored();
  stored.set_size(static_cast<std::uint32_t>(item.bytes.size()));
  out.payload += item.bytes;
  if (item.letter) return relocation.set_origin(raw(entry.origin));

  stored.set_ordering(raw(entry.ordering));
  stored.set_tag(raw(entry.tag));
  describe_keys(item.bytes, stored);
  if (!is_pending(address)) return;
  relocation.set_topic_id(raw(entry.destination));
  stored.set_queue(raw(entry.queue));
  relocation.set_is_timer(state_.delay_queue().has(address));
  relocation.set_by_own_clock(entry.clock == Clock::own);
  if (state_.ordering_queue().has(address)) state_.ordering_queue().describe(address, *moved.add_ordering_entries());
}

}  // namespace halfmq::broker
