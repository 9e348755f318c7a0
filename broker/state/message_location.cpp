#include "broker/state/message_location.hpp"

#include <fmt/format.h>

namespace halfmq::broker {

MessageLocation locate(const State& state, MessageId id) {
  const Outcome outcome = state.transactions().outcome(id.transaction);
  if (id.index < outcome.messages) return locate_if_known(state, id);
  throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("there is no message {}", id.text()));
}

MessageLocation locate_if_known(const State& state, MessageId id) {
  const Outcome outcome = state.transactions().find(id.transaction).value_or(Outcome{});
  if (outcome.state == TxnState::rolled_back) return {wire::Trace::DISCARDED};
  // `prepared_at` is unset if the index was rebuilt after the segment with the prepare record had been deleted.
  if (id.index >= outcome.messages || outcome.prepared_at == Time{}) return {wire::Trace::EXPIRED};
  if (outcome.state != TxnState::committed) return {wire::Trace::HALF};

  Address address = after(outcome.first, id.index);
  bool cancelled = false;
  while (queue_of(address) < kFirstUserQueue && !cancelled) {
    const auto next = state.message_index().forward_of(address);
    if (!next) break;
    cancelled = *next == MessageIndex::kNowhere;
    if (!cancelled) address = *next;
  }

  const Topic* owner = state.topics().owner_of(address);
  if (is_half(address) || (owner != nullptr && owner->gone.contains(address))) return {wire::Trace::EXPIRED};
  const auto kept = state.topics().entry_if_kept(address);
  if (!kept || kept->content.position < state.log_start()) return {wire::Trace::EXPIRED};
  const Entry& entry = *kept;
  const Topic* topic = is_pending(address) ? state.topics().find(entry.destination) : owner;
  const auto with = [&](wire::Trace::State found) { return MessageLocation{found, address, entry, topic}; };
  if (topic == nullptr) return with(wire::Trace::DELETED);
  if (cancelled) return with(wire::Trace::CANCELLED);
  if (!is_pending(address)) return with(wire::Trace::VISIBLE);
  return with(state.delay_queue().has(address) ? wire::Trace::DELAYED : wire::Trace::WAITING);
}

}  // namespace halfmq::broker
