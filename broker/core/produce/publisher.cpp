#include "broker/core/produce/publisher.hpp"

#include <fmt/format.h>

#include "broker/core/produce/placement.hpp"
#include "broker/state/base/features.hpp"
#include "broker/state/base/refusal.hpp"
#include "storage/fs/invariant.hpp"

namespace halfmq::broker {
namespace {

constexpr Duration kLatestFirstCheck = std::chrono::days(365);

using Contents = boost::container::small_vector<const google::protobuf::MessageLite*, 4>;

// Describes the message in `stored`, and adds its content to the payload.
void describe(const wire::Outgoing& message, record::Stored& stored, Contents& payload) {
  const wire::Content& content = message.content();
  payload.push_back(&content);
  stored.set_size(static_cast<std::uint32_t>(content.ByteSizeLong()));
  stored.set_tag(raw(digest_of(content.tag())));
  for (const Digest key : lookup_keys(content, message.delay_ms() > 0 || message.has_deliver_at()))
    stored.add_keys(raw(key));
  if (content.ordering_key().empty()) return;
  stored.set_ordering(raw(digest_of(content.ordering_key(), storage::crc64(" ", storage::crc64(message.topic())))));
}

Delay delay_of(const wire::Outgoing& message) {
  return {millis(message.delay_ms()), time_at(std::max<std::int64_t>(message.deliver_at(), 0))};
}

std::string_view name_of(Decider decider) {
  if (decider == Decider::human) return "an operator";
  if (decider == Decider::coordinator) return "its workflow";
  return decider == Decider::checker ? "a checker" : "its producer";
}

std::string already(TxnId id, const Outcome& outcome) {
  if (outcome.state == TxnState::committed || outcome.state == TxnState::rolled_back) {
    return fmt::format("transaction {} was already {} by {}", id.text(),
                       outcome.state == TxnState::committed ? "committed" : "rolled back", name_of(outcome.decider));
  }
  return fmt::format("the id {} already belongs to a half transaction", id.text());
}

void refuse_if_in_workflow(const State& state, TxnId id) {
  if (state.workflows().open().empty()) return;
  const HeldTxn* txn = state.transactions().held(id);
  if (txn == nullptr || txn->checker != kWorkflowChecker || state.workflows().find(txn->group) == nullptr) return;
  throw Refusal(wire::Refusal::CONFLICT,
                fmt::format("transaction {} is a branch of workflow {}, and is decided with it", id.text(),
                            wire::in_quotes(txn->group)));
}

}  // namespace

InstanceId Publisher::register_instance(InstanceId claimed, std::optional<std::uint32_t> mark) {
  if (state_.transactions().knows(claimed) && !state_.is_addressed(claimed)) return claimed;
  const std::uint64_t instance = mark ? journal_.next_id(*mark) : journal_.next_id();
  record::Record record;
  record.mutable_producer_registered()->set_instance(instance);
  journal_.write(record);
  return InstanceId{instance};
}

TxnId Publisher::next_addressed_id() {
  if (state_.addressed_instance() == InstanceId{}) {
    record::Record record;
    record.mutable_producer_registered()->set_instance(journal_.next_id());
    record.mutable_producer_registered()->set_addressed(true);
    journal_.write(record);
  }
  return {state_.addressed_instance(), raw(address_of(kHalfQueue, state_.halves_stored())) + 1};
}

std::optional<MessageId> Publisher::hidden_at(Address address) const {
  if (is_pending(address)) {
    const auto entry = state_.topics().entry_if_kept(address);
    return entry ? std::optional(entry->id()) : std::nullopt;
  }
  const auto id = is_half(address) ? addressed_id(address) : std::nullopt;
  return id ? std::optional(MessageId{*id, 0}) : std::nullopt;
}

std::optional<TxnId> Publisher::addressed_id(Address half) const {
  if (half >= address_of(kHalfQueue, state_.halves_stored())) return std::nullopt;
  const auto has_it = [&](std::uint64_t instance) {
    return instance != 0 &&
           state_.transactions().find({InstanceId{instance}, raw(half) + 1}).value_or(Outcome{}).messages > 0;
  };
  if (has_it(raw(state_.addressed_instance()))) return TxnId{state_.addressed_instance(), raw(half) + 1};
  for (const std::uint64_t former : state_.last_restore().former_addressed_instances()) {
    if (has_it(former)) return TxnId{InstanceId{former}, raw(half) + 1};
  }
  return std::nullopt;
}

void Publisher::claim(InstanceId instance, const std::string& transactional_id) {
  const auto owner = state_.claims().find(transactional_id);
  if (owner == state_.claims().end()) {
    refuse_if(wire::check_name("transactional id", transactional_id));
    require_room("transactional ids", state_.claims().size(), kMaxTransactionalIds);
    if (instance <= state_.last_released_owner() && state_.transactions().knows(instance)) {
      throw Refusal(wire::Refusal::FENCED,
                    fmt::format("a newer producer may have claimed the transactional id {}", transactional_id));
    }
  } else if (owner->second == instance) {
    return;
  } else if (owner->second > instance) {
    throw Refusal(wire::Refusal::FENCED,
                  fmt::format("a newer producer has claimed the transactional id {}", transactional_id));
  }
  if (!state_.transactions().knows(instance))
    throw Refusal(wire::Refusal::FORGOTTEN, "this broker has no record of the producer");
  record::Record record;
  record.mutable_claimed()->set_transactional_id(transactional_id);
  record.mutable_claimed()->set_instance(raw(instance));
  journal_.write(record);
}

void Publisher::admit(TxnId id, const std::string& transactional_id, const wire::Messages& messages, Work work) {
  refuse_if_held(state_.is_held());
  if (!transactional_id.empty()) claim(id.instance, transactional_id);
  std::size_t bytes = 0;
  for (const auto& message : messages) bytes += message.content().body().size() + kBlockBytes;
  if (bytes > 0) space_.require_room(bytes, work);
  for (const auto& message : messages) {
    const Delay delay = delay_of(message);
    if (!delay) continue;
    if (delay.until > host_.wall_time() + wire::kMaxDelay) {
      throw Refusal(wire::Refusal::TOO_LARGE, "a message can be delayed by at most 366 days");
    }
    if (state_.delay_queue().size() >= limits_.timers) {
      throw Refusal(wire::Refusal::UNAVAILABLE,
                    fmt::format("the broker holds its limit of {} delayed messages", limits_.timers));
    }
  }
}

void Publisher::count_stored(const UnplacedMessages& messages, Time now) {
  for (const Unplaced& message : messages)
    traffic_.count(Traffic::Flow::stored, message.topic->id(), {}, message.bytes, now);
}

void Publisher::require_room_to_hold(std::size_t messages) const {
  if (state_.transactions().open_messages() + state_.ordering_queue().waiting_messages() + messages <=
      limits_.open_messages)
    return;
  throw Refusal(wire::Refusal::UNAVAILABLE,
                fmt::format("the broker holds its limit of {} undecided messages; decide some open transactions",
                            limits_.open_messages));
}

record::Placement Publisher::send(const wire::Send& request, QueueChoice queue, Work work) {
  const TxnId id = TxnId::from(request.id());
  const Outcome outcome = state_.transactions().outcome(id);
  if (outcome.state == TxnState::committed) return {};
  if (outcome.state != TxnState::not_stored) throw Refusal(wire::Refusal::CONFLICT, already(id, outcome));
  refuse_if(wire::check_send(request));
  admit(id, request.transactional_id(), request.messages(), request.acknowledge().empty() ? work : Work::finishes);
  dispatcher_.require_held(request.acknowledge());

  record::Record record;
  auto& published = *record.mutable_published();
  id.copy_to(*published.mutable_id());
  Contents payload;
  UnplacedMessages unplaced;
  for (const auto& message : request.messages()) {
    auto& stored = *published.add_messages();
    describe(message, stored, payload);
    unplaced.push_back({&catalog_.topic_to_send_to(message.topic()), Digest{stored.ordering()}, delay_of(message),
                        queue, stored.size()});
  }
  const Time now = host_.now();
  place_commit(state_, unplaced, std::nullopt, now, *published.mutable_placement());
  if (std::ranges::any_of(published.placement().pending(), [](const auto& pending) { return pending.due() == 0; })) {
    require_room_to_hold(unplaced.size());
  }
  if (unplaced.size() > 1) published.set_first_half(raw(address_of(kHalfQueue, state_.halves_stored())));
  for (const auto& some : request.acknowledge()) {
    auto& acknowledged = *published.add_acknowledged();
    acknowledged.set_group_id(some.group_id());
    *acknowledged.mutable_addresses() = some.addresses();
  }
  journal_.write(record, {payload.data(), payload.size()});
  counts_.messages += payload.size();
  count_stored(unplaced, now);
  dispatcher_.settled_by_batch(request.acknowledge());
  return std::move(*published.mutable_placement());
}

void Publisher::prepare(const wire::Prepare& request, QueueChoice queue, const Unnumbered* unnumbered,
                        const FoundTimers& timers) {
  const TxnId id = TxnId::from(request.id());
  const Outcome outcome = state_.transactions().outcome(id);
  if (outcome.state == TxnState::rolled_back) throw Refusal(wire::Refusal::CONFLICT, already(id, outcome));
  if (outcome.state != TxnState::not_stored) return;
  refuse_if(wire::check_prepare(request));
  refuse_if(wire::check_name("group", request.group()));
  refuse_if(wire::check_name("checker", request.checker()));
  if (request.first_check_after_ms() > to_millis(kLatestFirstCheck)) {
    throw Refusal(wire::Refusal::INVALID, "the first check must be within 365 days");
  }
  admit(id, request.transactional_id(), request.messages(), request.settles_input() ? Work::finishes : Work::starts);
  if (!timers.empty()) require_feature(state_.members(), Feature::withdrawals, "cancellations in a transaction");

  record::Record record;
  auto& prepared = *record.mutable_prepared();
  prepared.set_group(request.group());
  prepared.set_checker(request.checker());
  if (unnumbered != nullptr) {
    prepared.set_alias(unnumbered->alias);
    prepared.set_born(unix_ms(unnumbered->born));
    if (resends_.is_overtaken(unnumbered->alias, unnumbered->born)) prepared.mutable_notes()->set_twin_committed(true);
  }
  prepared.set_check_when_orphaned(request.check_when_orphaned());
  if (request.has_first_check_after_ms()) prepared.set_first_check_after_ms(request.first_check_after_ms());
  record_prepare(id, request.messages(), queue, record, withdrawals_of(state_, request, timers));
  check_back_.watch(id, state_.transactions().open().at(id),
                    unnumbered != nullptr ? unnumbered->preparer : id.instance);
}

std::optional<TxnId> Publisher::recognise(const Unnumbered& half) {
  if (!half.has_unique_id || half.alias.empty() || state_.is_held()) return std::nullopt;
  for (const TxnId twin : state_.transactions().with_alias(half.alias)) {
    if (!state_.transactions().open().contains(twin)) continue;
    check_back_.set_preparer(twin, half.preparer);
    return twin;
  }
  return resends_.committed_twin(half.alias, host_.now());
}

void Publisher::hold_branch(TxnId id, const std::string& workflow, const wire::Messages& messages) {
  refuse_if(wire::check_messages(messages));
  admit(id, "", messages, Work::finishes);
  record::Record record;
  record.mutable_prepared()->set_group(workflow);
  record.mutable_prepared()->set_checker(std::string(kWorkflowChecker));
  record_prepare(id, messages, kAnyQueue, record);
  check_back_.watch(id, state_.transactions().open().at(id), id.instance);
}

void Publisher::announce(TxnId id, const wire::Outgoing& message) {
  record::Record record;
  auto& published = *record.mutable_published();
  id.copy_to(*published.mutable_id());
  Contents payload;
  describe(message, *published.add_messages(), payload);
  const Unplaced unplaced{.topic = &catalog_.topic_for_stored_message(message.topic()),
                          .bytes = published.messages(0).size()};
  place_commit(state_, {unplaced}, std::nullopt, host_.now(), *published.mutable_placement());
  journal_.write(record, {payload.data(), payload.size()});
}

void Publisher::record_prepare(TxnId id, const wire::Messages& messages, QueueChoice queue, record::Record& record,
                               const std::vector<Withdrawal>& withdrawals) {
  require_room_to_hold(static_cast<std::size_t>(messages.size()) + withdrawals.size());
  auto& prepared = *record.mutable_prepared();
  id.copy_to(*prepared.mutable_id());
  prepared.set_first_half(raw(address_of(kHalfQueue, state_.halves_stored())));
  Contents payload;
  for (const auto& message : messages) {
    auto& stored = *prepared.add_messages();
    describe(message, stored, payload);
    stored.set_topic(catalog_.topic_to_send_to(message.topic()).name);
    stored.set_queue(raw(queue));
    stored.set_delay_ms(message.delay_ms());
    stored.set_deliver_at(unix_ms(delay_of(message).until));
  }
  for (const Withdrawal& withdrawal : withdrawals) withdrawal.copy_to(*prepared.add_messages()->mutable_withdraws());
  journal_.write(record, {payload.data(), payload.size()});
  counts_.messages += payload.size();
}

void Publisher::decide(TxnId id, Verdict verdict, Decider decider) {
  const Outcome outcome = state_.transactions().outcome(id);
  if (verdict == Verdict::commit && decider == Decider::checker) {
    if (const auto twin = resends_.better_twin(id)) decide(*twin, verdict, decider);
    if (resends_.is_redundant(id)) return presume_rollback(id, false);
  }
  if (verdict == Verdict::guess_roll_back && state_.transactions().held(id) != nullptr) {
    refuse_if_in_workflow(state_, id);
    return presume_rollback(id, !resends_.is_redundant(id) && check_back_.may_have_been_running(id));
  }
  switch (rule(outcome.state, verdict)) {
    case Ruling::changes:
      // Only the producer that has numbered a transaction can know of it before the broker does.
      if (outcome.state == TxnState::not_stored && (decider == Decider::human || state_.is_addressed(id.instance))) {
        throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("transaction {} was never prepared", id.text()));
      }
      if (decider != Decider::coordinator) refuse_if_in_workflow(state_, id);
      return record_decision(id, state_wanted_by(verdict), decider);
    case Ruling::stands:
      return;
    case Ruling::unknown_id:
      throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("transaction {} was never prepared", id.text()));
    case Ruling::conflicts:
      host_.warn(fmt::format("verdict conflict {}: {}, and now {} says the opposite", ++counts_.conflicts,
                             already(id, outcome), name_of(decider)));
      throw Refusal(wire::Refusal::CONFLICT, already(id, outcome));
  }
}

void Publisher::take_outcome(TxnId id, std::optional<bool> has_committed, Decider decider) {
  const bool is_checker = decider == Decider::checker;
  if (!has_committed && !is_checker) report_unknown(id);
  if (has_committed == true) decide(id, Verdict::commit, decider);
  if (has_committed == false) decide(id, is_checker ? Verdict::guess_roll_back : Verdict::roll_back, decider);
  if (is_checker) check_back_.answered(id);
}

void Publisher::report_unknown(TxnId id) {
  const HeldTxn* txn = state_.transactions().held(id);
  if (txn == nullptr || txn->notes.reported) return;
  Notes notes = txn->notes;
  // The half was presumed rolled back as a resend, but the producer's report shows that it is not one.
  const bool was_set_aside = txn->outcome.state != TxnState::prepared && notes.twin_committed;
  notes.reported = true;
  notes.ask_again = notes.ask_again || was_set_aside;
  record::Record record = record_of(id, notes);
  journal_.write(record);
  check_back_.reported(id);
  if (was_set_aside) check_back_.ask_again(id);
}

void Publisher::presume_rollback(TxnId id, bool ask_again) {
  const HeldTxn& txn = *state_.transactions().held(id);
  Notes notes = txn.notes;
  if (txn.outcome.state == TxnState::prepared) record_decision(id, TxnState::presumed_rolled_back, Decider::checker);
  if (std::exchange(notes.ask_again, ask_again) != ask_again) {
    record::Record record = record_of(id, notes);
    journal_.write(record);
  }
  ask_again ? check_back_.ask_again(id) : check_back_.forget(id);
}

std::vector<Withdrawal> Publisher::plan_commit(const HeldTxn& txn, record::Decided& decided) {
  UnplacedMessages unplaced;
  std::vector<Withdrawal> withdrawals;
  for (const Half& half : txn.messages) {
    if (half.is_withdrawal()) {
      withdrawals.push_back(half.withdraws);
    } else {
      unplaced.push_back(
          {&catalog_.topic_for_stored_message(half.topic), half.ordering, half.delay, half.queue, half.content.size});
    }
  }
  if (unplaced.empty()) return withdrawals;
  const Time now = host_.now();
  place_commit(state_, unplaced, txn.outcome.first, now, *decided.mutable_placement());
  count_stored(unplaced, now);
  // The transaction's own timers have only now got their addresses.
  for (Withdrawal& withdrawal : withdrawals) {
    const std::uint64_t index = raw(withdrawal.timer) - raw(txn.outcome.first);
    if (index >= unplaced.size()) continue;
    withdrawal = {Address{decided.placement().addresses(static_cast<int>(index))}, unplaced[index].topic->id(),
                  blocks_of(unplaced[index].bytes)};
  }
  return withdrawals;
}

void Publisher::record_decision(TxnId id, TxnState state, Decider decider) {
  record::Record record;
  auto& decided = *record.mutable_decided();
  id.copy_to(*decided.mutable_id());
  decided.set_state(static_cast<wire::TransactionState>(state));
  decided.set_decider(static_cast<wire::Decider>(decider));

  const HeldTxn* txn = state_.transactions().held(id);
  invariant(txn != nullptr || state != TxnState::committed, "only a transaction whose messages are held is committed");
  std::vector<Withdrawal> withdrawals;
  if (txn != nullptr) {
    decided.set_checks(std::max(txn->outcome.checks, check_back_.checks(id)));
    if (state == TxnState::committed) {
      withdrawals = plan_commit(*txn, decided);
      resends_.committing(id, *txn);
    }
    if (state != TxnState::presumed_rolled_back) check_back_.forget(id);
    ++(state == TxnState::committed ? counts_.committed : counts_.rolled_back);
  }
  journal_.write(record);
  for (const Withdrawal& withdrawal : withdrawals) withdraw(journal_, withdrawal);
}

}  // namespace halfmq::broker
