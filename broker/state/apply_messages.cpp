// Applies the records that take a message from its producer to its topic.
#include "broker/state/state.hpp"

namespace halfmq::broker {

void State::publish(const record::Published& published, Time time, Payload payload) {
  const TxnId id = TxnId::from(published.id());
  const storage::Position sequence = payload.position;
  Halves messages;
  for (const auto& stored : published.messages()) messages.push_back(store({id, messages.size()}, stored, payload));

  Address first{};
  if (published.has_first_half()) halves_stored_ = published.first_half() + messages.size();
  if (!messages.empty()) {
    first = Address{published.has_first_half() ? published.first_half() : published.placement().addresses().at(0)};
    place(id, first, messages, published.placement(), time, sequence);
  }
  transactions_.conclude(id,
                         {.prepared_at = time,
                          .decided_at = time,
                          .first = first,
                          .messages = static_cast<std::uint16_t>(messages.size()),
                          .state = TxnState::committed,
                          .decider = Decider::producer},
                         uptime_);
  for (const auto& acknowledged : published.acknowledged()) acknowledge(acknowledged);
}

void State::prepare(const record::Prepared& prepared, Time time, Payload payload) {
  const TxnId id = TxnId::from(prepared.id());
  const Outcome outcome{.prepared_at = time,
                        .first = Address{prepared.first_half()},
                        .messages = static_cast<std::uint16_t>(prepared.messages_size()),
                        .state = TxnState::prepared};
  HeldTxn txn = held_of(id, prepared, outcome, payload);
  std::vector<Digest> keys;
  for (const Half& half : txn.messages) {
    // A delayed message joins the ordering queue only when it is due.
    if (half.ordering != Digest{} && !half.delay) keys.push_back(half.ordering);
  }
  halves_stored_ = prepared.first_half() + txn.messages.size();
  if (!keys.empty()) ordering_queue_.join(outcome.first, std::move(keys), payload.position);
  transactions_.hold(id, std::move(txn), uptime_);
}

HeldTxn State::held_of(TxnId id, const record::Prepared& prepared, const Outcome& outcome, Payload payload) {
  HeldTxn txn{.outcome = outcome,
              .group = prepared.group(),
              .checker = prepared.checker(),
              .check_when_orphaned = prepared.check_when_orphaned(),
              .notes = Notes::from(prepared.notes()),
              .alias = prepared.alias(),
              .born = time_at(prepared.born())};
  if (prepared.has_first_check_after_ms()) txn.first_check_after = millis(prepared.first_check_after_ms());
  for (const auto& stored : prepared.messages())
    txn.messages.push_back(store({id, txn.messages.size()}, stored, payload));
  hold_back_timers(id, txn);
  return txn;
}

void State::hold_back_timers(TxnId id, const HeldTxn& txn) {
  for (const Half& half : txn.messages) {
    if (half.is_withdrawal() && txn.outcome.state == TxnState::prepared)
      delay_queue_.hold_back(half.withdraws.timer, id);
  }
}

void State::decide(const record::Decided& decided, Time time, storage::Position sequence) {
  const TxnId id = TxnId::from(decided.id());
  const record::Placement& placement = decided.placement();
  Outcome outcome;
  if (const HeldTxn* txn = transactions_.held(id)) {
    outcome = txn->outcome;
    for (const Half& half : txn->messages) {
      if (!half.is_withdrawal()) continue;
      delay_queue_.let_go(half.withdraws.timer, id);
      if (decided.state() == wire::COMMITTED) --outcome.messages;
    }
    decided.has_placement() ? place(id, outcome.first, txn->messages, placement, time, sequence)
                            : ordering_queue_.leave(outcome.first);
    if (decided.state() == wire::ROLLED_BACK) note_topics_of_discarded(*txn);
    // A producer that has not given the verdict itself may not know that its half is stored, and may send it again.
    if (decided.has_placement() && !txn->alias.empty() && static_cast<Decider>(decided.decider()) != Decider::producer)
      message_index_.note_checked_commit(digest_of(txn->alias), id);
  } else if (decided.has_placement()) {
    // The prepare record was in a deleted segment, so the half's address is lost. Any unique address will do as the
    // ordering entry's id.
    outcome.messages = static_cast<std::uint16_t>(placement.addresses_size());
    place(id, Address{placement.addresses(0)}, Halves(outcome.messages), placement, time, sequence);
  }
  outcome.decided_at = time;
  outcome.checks = decided.checks();
  outcome.state = static_cast<TxnState>(decided.state());
  outcome.decider = static_cast<Decider>(decided.decider());
  transactions_.conclude(id, outcome, uptime_);
}

void State::note_topics_of_discarded(const HeldTxn& txn) {
  for (std::size_t index = 0; index < txn.messages.size(); ++index) {
    if (const Topic* topic = topics_.find(txn.messages[index].topic))
      message_index_.note_discarded(after(txn.outcome.first, index), topic->id());
  }
}

// Takes the next message from the front of the payload.
Half State::store(MessageId id, const record::Stored& stored, Payload& payload) {
  const storage::Position position = payload.position;
  for (const std::uint64_t key : stored.keys()) message_index_.add_key(Digest{key}, id);
  return {stored.topic(),
          storage::Extent::of(position, payload.take(stored.size())),
          Digest{stored.ordering()},
          Digest{stored.tag()},
          {millis(stored.delay_ms()), time_at(stored.deliver_at())},
          queue_choice(stored.queue()),
          Withdrawal::from(stored.withdraws())};
}

Entry State::entry_of(MessageId id, const Half& half, Time time) const {
  return {.content = half.content,
          .transaction = id.transaction,
          .index = static_cast<std::uint16_t>(id.index),
          .blocks = blocks_of(half.content.size),
          .queue = half.queue,
          .ordering = half.ordering,
          .tag = half.tag,
          .visible_at = time,
          .uptime = uptime_};
}

void State::place(TxnId id, Address first, const Halves& messages, const record::Placement& placement, Time time,
                  storage::Position sequence) {
  std::vector<Pending> waiting;
  int pending = 0;
  for (std::uint32_t index = 0; std::cmp_less(index, placement.addresses_size()); ++index) {
    const Address address{placement.addresses().at(static_cast<int>(index))};
    Entry entry = entry_of({id, index}, messages[index], time);
    entry.blocks = static_cast<std::uint16_t>(placement.blocks().at(static_cast<int>(index)));
    if (is_half(first)) message_index_.forward(after(first, index), address);
    if (!is_pending(address)) {
      effects_.grown_topics.push_back(topics_.append(address, entry));
      continue;
    }

    const auto& details = placement.pending().at(pending++);
    entry.destination = TopicId{details.topic_id()};
    entry.queue = queue_choice(details.queue());
    entry.visible_at = time_at(details.due());
    entry.clock = details.by_own_clock() ? Clock::own : Clock::wall;
    topics_.add_pending(address, entry);
    const Pending message{address, Digest{details.ordering()}, entry.destination, entry.queue, entry.blocks};
    details.due() == 0 ? waiting.push_back(message) : delay_queue_.add({entry.visible_at, message}, entry.clock);
  }
  waiting.empty() ? ordering_queue_.leave(first) : ordering_queue_.wait(first, std::move(waiting), sequence);
}

void State::end_timer(const record::Move& move, Time time, storage::Position sequence) {
  const Address address{move.from()};
  delay_queue_.remove(address);
  if (!move.has_waits_for()) return leave_pending(move, time);
  const auto blocks = static_cast<std::uint16_t>(move.blocks());
  ordering_queue_.wait(address, {{address, Digest{move.waits_for()}, TopicId{move.topic_id()}, kAnyQueue, blocks}},
                       sequence);
}

void State::release(const record::Released& released, Time time) {
  for (const auto& move : released.moves()) leave_pending(move, time);
  ordering_queue_.leave(Address{released.moves().at(0).from()});
}

void State::leave_pending(const record::Move& move, Time time) {
  const Address from{move.from()};
  const auto blocks = static_cast<std::uint16_t>(move.blocks());
  const Entry entry{.blocks = blocks, .visible_at = time, .uptime = uptime_, .origin = from};
  if (move.has_to()) effects_.grown_topics.push_back(topics_.append(Address{move.to()}, entry));
  message_index_.forward(from, move.has_to() ? Address{move.to()} : MessageIndex::kNowhere);
  topics_.end_pending(TopicId{move.topic_id()}, blocks);
}

}  // namespace halfmq::broker
