#include "broker/core/produce/releaser.hpp"

#include <fmt/format.h>

#include "broker/core/produce/placement.hpp"
#include "broker/state/message_location.hpp"

namespace halfmq::broker {
namespace {

// After this many records clients are served again, however many messages have fallen due together.
constexpr int kRecordsPerAdvance = 2048;

void describe(const Pending& message, record::Move& move) {
  move.set_from(raw(message.address));
  move.set_topic_id(raw(message.topic));
  move.set_blocks(message.blocks);
}

Refusal not_committed(MessageId id) {
  return {wire::Refusal::NOT_COMMITTED,
          fmt::format("message {} cannot be cancelled until its transaction has committed", id.text())};
}

Withdrawal withdrawal_at(const MessageLocation& found) {
  return {found.address, found.entry.destination, found.entry.blocks};
}

}  // namespace

std::optional<Withdrawal> find_timer(const State& state, TxnId by, MessageId id) {
  if (id.transaction == by) return std::nullopt;
  const MessageLocation found = locate_if_known(state, id);
  if (found.state == wire::Trace::HALF) throw not_committed(id);
  return found.state == wire::Trace::DELAYED ? std::optional(withdrawal_at(found)) : std::nullopt;
}

std::vector<Withdrawal> withdrawals_of(const State& state, const wire::Prepare& prepare, const FoundTimers& timers) {
  const auto messages = static_cast<std::uint64_t>(prepare.messages_size());
  std::vector<Withdrawal> withdrawals;
  for (const auto& cancelled : prepare.cancels()) {
    const MessageId id = MessageId::from(cancelled);
    const std::uint64_t half =
        id.transaction == TxnId::from(prepare.id()) ? std::min<std::uint64_t>(id.index, messages) : messages;
    withdrawals.push_back(
        timers.at(withdrawals.size()).value_or(Withdrawal{address_of(kHalfQueue, state.halves_stored() + half)}));
  }
  return withdrawals;
}

void withdraw(Journal& journal, const Withdrawal& withdrawal) {
  if (!journal.state().delay_queue().has(withdrawal.timer)) return;
  record::Record record;
  withdrawal.copy_to(*record.mutable_timer_ended());
  journal.write(record);
}

void Releaser::advance() {
  for (int records = 0; records < kRecordsPerAdvance && next_deadline() == Time{}; ++records) {
    const auto* messages = state_.ordering_queue().next();
    messages != nullptr ? release(*messages) : end_timer(next_timer().message);
  }
}

Time Releaser::next_deadline() const {
  if (state_.ordering_queue().next() != nullptr) return {};
  return next_timer().due;
}

DelayQueue::Timer Releaser::next_timer() const {
  const auto* own = state_.delay_queue().first(Clock::own);
  const auto* wall = state_.delay_queue().first(Clock::wall);
  if (own == nullptr && wall == nullptr) return {kNever, {}};
  const Time now = host_.now();
  const Duration own_wait = own != nullptr ? own->due - now : Duration::max();
  const Duration wall_wait = wall != nullptr ? wall->due - host_.wall_time() : Duration::max();
  const Duration wait = std::min(own_wait, wall_wait);
  const auto* next = wall == nullptr || (own != nullptr && own_wait <= wall_wait) ? own : wall;
  return {wait > Duration::zero() ? now + wait : Time{}, next->message};
}

void Releaser::release(const std::vector<Pending>& messages) {
  record::Record record;
  Placer placer;
  for (const Pending& message : messages) {
    auto& move = *record.mutable_released()->add_moves();
    describe(message, move);
    if (const Topic* topic = state_.topics().find(message.topic))
      move.set_to(raw(placer.place(*topic, message.ordering, message.queue)));
  }
  journal_.write(record);
}

void Releaser::end_timer(Pending message) {
  record::Record record;
  auto& move = *record.mutable_timer_ended();
  describe(message, move);
  if (state_.ordering_queue().is_taken(message.ordering)) {
    move.set_waits_for(raw(message.ordering));
  } else if (const Topic* topic = state_.topics().find(message.topic)) {
    move.set_to(raw(Placer().place(*topic, message.ordering, message.queue)));
  }
  journal_.write(record);
}

void Releaser::cancel(MessageId id) {
  const MessageLocation found = locate(state_, id);
  switch (found.state) {
    case wire::Trace::DELAYED:
      return withdraw(journal_, withdrawal_at(found));
    case wire::Trace::HALF:
      throw not_committed(id);
    case wire::Trace::WAITING:
    case wire::Trace::VISIBLE:
      throw Refusal(wire::Refusal::CONFLICT,
                    fmt::format("message {} is already due, and cannot be cancelled", id.text()));
    case wire::Trace::EXPIRED:
      throw Refusal(wire::Refusal::CONFLICT, fmt::format("message {} has expired", id.text()));
    default:
      return;  // It will never be delivered.
  }
}

}  // namespace halfmq::broker
