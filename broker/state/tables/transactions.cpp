#include "broker/state/tables/transactions.hpp"

#include <fmt/format.h>

#include "broker/state/base/refusal.hpp"
#include "broker/state/base/rows.hpp"
#include "proto/checkpoint.pb.h"

namespace halfmq::broker {
namespace {

checkpoint::HeldTransaction encode(TxnId id, const HeldTxn& txn) {
  checkpoint::HeldTransaction row;
  id.copy_to(*row.mutable_id());
  row.set_state(static_cast<wire::TransactionState>(txn.outcome.state));
  row.set_prepared_at(unix_ms(txn.outcome.prepared_at));
  row.set_decided_at(unix_ms(txn.outcome.decided_at));
  row.set_first_half(raw(txn.outcome.first));
  row.set_checks(txn.outcome.checks);
  row.set_group(txn.group);
  row.set_checker(txn.checker);
  row.set_alias(txn.alias);
  row.set_born(unix_ms(txn.born));
  txn.notes.copy_to(*row.mutable_notes());
  row.set_presumed_at_ms(to_millis(txn.presumed_at));
  row.set_check_when_orphaned(txn.check_when_orphaned);
  if (txn.first_check_after) row.set_first_check_after_ms(to_millis(*txn.first_check_after));
  for (const Half& half : txn.messages) {
    auto& stored = *row.add_messages();
    stored.set_topic(half.topic);
    stored.set_ordering(raw(half.ordering));
    stored.set_tag(raw(half.tag));
    stored.set_queue(raw(half.queue));
    stored.set_delay_ms(to_millis(half.delay.from_commit));
    stored.set_deliver_at(unix_ms(half.delay.until));
    stored.set_position(raw(half.content.position));
    stored.set_size(half.content.size);
    stored.set_checksum(half.content.checksum);
    if (half.is_withdrawal()) half.withdraws.copy_to(*stored.mutable_withdraws());
  }
  return row;
}

HeldTxn decode(const checkpoint::HeldTransaction& row) {
  HeldTxn txn{.outcome = {.prepared_at = time_at(row.prepared_at()),
                          .decided_at = time_at(row.decided_at()),
                          .first = Address{row.first_half()},
                          .checks = row.checks(),
                          .messages = static_cast<std::uint16_t>(row.messages_size()),
                          .state = static_cast<TxnState>(row.state()),
                          .decider = row.state() == wire::PREPARED ? Decider::nobody : Decider::checker},
              .group = row.group(),
              .checker = row.checker(),
              .check_when_orphaned = row.check_when_orphaned(),
              .notes = Notes::from(row.notes()),
              .alias = row.alias(),
              .born = time_at(row.born()),
              .presumed_at = millis(row.presumed_at_ms())};
  if (row.has_first_check_after_ms()) txn.first_check_after = millis(row.first_check_after_ms());
  for (const auto& stored : row.messages()) {
    txn.messages.push_back({stored.topic(),
                            {storage::Position{stored.position()}, stored.size(), stored.checksum()},
                            Digest{stored.ordering()},
                            Digest{stored.tag()},
                            {millis(stored.delay_ms()), time_at(stored.deliver_at())},
                            queue_choice(stored.queue()),
                            Withdrawal::from(stored.withdraws())});
  }
  return txn;
}

}  // namespace

void Withdrawal::copy_to(record::Move& move) const {
  move.set_from(raw(timer));
  move.set_topic_id(raw(topic));
  move.set_blocks(blocks);
}

void Notes::copy_to(record::Notes& notes) const {
  notes.set_reported(reported);
  notes.set_twin_committed(twin_committed);
  notes.set_ask_again(ask_again);
}

record::Record record_of(TxnId id, Notes notes) {
  record::Record record;
  id.copy_to(*record.mutable_noted()->mutable_id());
  notes.copy_to(*record.mutable_noted()->mutable_notes());
  return record;
}

boost::container::small_vector<TxnId, 4> Transactions::with_alias(const std::string& alias) const {
  // Far more than any client resends. An application may use one message for thousands of transactions.
  constexpr std::size_t kNewest = 16;
  const Digest digest = digest_of(alias);
  boost::container::small_vector<TxnId, 4> ids;
  for (auto entry = std::reverse_iterator(aliases_.upper_bound({digest, {InstanceId{UINT64_MAX}, UINT64_MAX}}));
       entry != aliases_.rend() && entry->first == digest && ids.size() < kNewest; ++entry) {
    if (held(entry->second)->alias == alias) ids.push_back(entry->second);
  }
  return ids;
}

const HeldTxn* Transactions::held(TxnId id) const {
  for (const Held* txns : {&open_, &presumed_}) {
    if (const auto found = txns->find(id); found != txns->end()) return &found->second;
  }
  return nullptr;
}

const Producer* Transactions::producer(InstanceId instance) const {
  const auto found = producers_.find(instance);
  return found == producers_.end() ? nullptr : &found->second;
}

bool Transactions::holds_any_of(InstanceId instance) const {
  return std::ranges::any_of(std::array{&open_, &presumed_}, [&](const Held* txns) {
    const auto first = txns->lower_bound({instance, 0});
    return first != txns->end() && first->first.instance == instance;
  });
}

std::optional<Outcome> Transactions::find(TxnId id) const {
  const Producer* known = producer(id.instance);
  if (known != nullptr && id.sequence > known->highest_sequence) return Outcome{};
  if (const HeldTxn* txn = held(id)) return txn->outcome;
  const auto [outcome, loading] = outcomes_.find({raw(id.instance), id.sequence});
  if (loading) throw NotLoaded();
  return outcome || known == nullptr || id.sequence < known->forgotten_below ? outcome : Outcome{};
}

Outcome Transactions::outcome(TxnId id) const {
  if (const auto found = find(id)) return *found;
  throw Refusal(wire::Refusal::FORGOTTEN,
                fmt::format("transaction {} is forgotten: {}", id.text(),
                            knows(id.instance) ? "it is too old" : "this broker has no record of its producer"));
}

void Transactions::keep(InstanceId instance, const Producer& producer) {
  producers_[instance] = producer;
  unsaved_instances_.insert(instance);
}

void Transactions::drop(InstanceId instance) {
  producers_.erase(instance);
  unsaved_instances_.insert(instance);
}

void Transactions::note_use(TxnId id, Duration uptime) {
  Producer& producer = producers_[id.instance];
  producer.highest_sequence = std::max(producer.highest_sequence, id.sequence);
  producer.last_used = uptime;
  unsaved_instances_.insert(id.instance);
}

void Transactions::insert(TxnId id, HeldTxn txn) {
  const bool is_open = txn.outcome.state == TxnState::prepared;
  (is_open ? open_messages_ : presumed_messages_) += txn.messages.size();
  if (!is_open) presumptions_.emplace(txn.notes.ask_again, txn.presumed_at, id);
  if (!txn.alias.empty()) aliases_.emplace(digest_of(txn.alias), id);
  for (const Half& half : txn.messages) held_blocks_ += blocks_of(half.content.size);
  Held& txns = is_open ? open_ : presumed_;
  txns.emplace_hint(txns.end(), id, std::move(txn));
}

Transactions::Held::node_type Transactions::extract(TxnId id) {
  auto txn = open_.extract(id);
  const bool was_open = !txn.empty();
  if (!was_open) txn = presumed_.extract(id);
  if (!txn) return txn;
  const HeldTxn& held = txn.mapped();
  (was_open ? open_messages_ : presumed_messages_) -= held.messages.size();
  if (!was_open) presumptions_.erase({held.notes.ask_again, held.presumed_at, id});
  if (!held.alias.empty()) aliases_.erase({digest_of(held.alias), id});
  for (const Half& half : held.messages) held_blocks_ -= blocks_of(half.content.size);
  return txn;
}

void Transactions::note(TxnId id, Notes notes) {
  auto txn = extract(id);
  if (!txn) return;
  txn.mapped().notes = notes;
  insert(id, std::move(txn.mapped()));
  unsaved_txns_.changed(id);
}

void Transactions::hold(TxnId id, HeldTxn txn, Duration uptime) {
  // A sequence above the highest cannot be held already, so the usual case needs no lookup.
  const Producer* known = producer(id.instance);
  const bool replaces = known != nullptr && id.sequence <= known->highest_sequence && extract(id);
  note_use(id, uptime);
  insert(id, std::move(txn));
  replaces ? unsaved_txns_.changed(id) : unsaved_txns_.created(id);
}

void Transactions::conclude(TxnId id, const Outcome& outcome, Duration uptime) {
  note_use(id, uptime);
  auto txn = extract(id);
  if (outcome.state != TxnState::presumed_rolled_back) {
    replace(id, outcome);
    if (txn) unsaved_txns_.erased(id);
  } else if (txn) {
    txn.mapped().outcome = outcome;
    txn.mapped().presumed_at = uptime;
    insert(id, std::move(txn.mapped()));
    unsaved_txns_.changed(id);
  }
}

void Transactions::forget_presumed(TxnId id) {
  if (extract(id)) unsaved_txns_.erased(id);
  if (const Producer* known = producer(id.instance)) {
    keep(id.instance, {known->highest_sequence, std::max(known->forgotten_below, id.sequence + 1), known->last_used});
  }
}

void Transactions::save(storage::RowChanges& changes) {
  for (const InstanceId instance : std::exchange(unsaved_instances_, {})) {
    auto& change = changes.emplace_back();
    change.key = storage::row_key(kProducerRows, {raw(instance)});
    const Producer* known = producer(instance);
    if (known == nullptr) continue;
    record::Producer row;
    row.set_instance(raw(instance));
    row.set_highest_sequence(known->highest_sequence);
    row.set_forgotten_below(known->forgotten_below);
    row.set_last_used_ms(to_millis(known->last_used));
    change.value = row.SerializeAsString();
  }
  unsaved_txns_.take([&](TxnId id) {
    auto& change = changes.emplace_back();
    change.key = storage::row_key(kHeldTxnRows, {raw(id.instance), id.sequence});
    if (const HeldTxn* txn = held(id)) change.value = encode(id, *txn).SerializeAsString();
  });
}

void Transactions::load(storage::Index& index) {
  scan_rows<record::Producer>(index, kProducerRows, [&](const auto& row) {
    producers_[InstanceId{row.instance()}] = {row.highest_sequence(), row.forgotten_below(),
                                              millis(row.last_used_ms())};
  });
  scan_rows<checkpoint::HeldTransaction>(index, kHeldTxnRows,
                                         [&](const auto& row) { insert(TxnId::from(row.id()), decode(row)); });
}

}  // namespace halfmq::broker
