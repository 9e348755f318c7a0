#include "broker/core/produce/placement.hpp"

#include <fmt/format.h>

namespace halfmq::broker {

Address Placer::place(const Topic& topic, Digest ordering, QueueChoice wanted) {
  std::uint64_t choice = wanted != kAnyQueue ? raw(wanted) - 1U : topic.size + placed_;
  if (ordering != Digest{} && wanted == kAnyQueue) choice = raw(ordering) % (topic.queues.size() - topic.added_queues);
  const Queue& queue = topic.queues[choice % topic.queues.size()];
  const std::uint64_t offset = queue.size + added_[queue.number]++;
  if (offset >= kOffsetLimit - 1) {
    throw Refusal(wire::Refusal::TOO_LARGE, fmt::format("a queue of topic {} has used all its offsets", topic.name));
  }
  ++placed_;
  return address_of(queue.number, offset);
}

void place_commit(const State& state, const UnplacedMessages& messages, std::optional<Address> entry_id, Time now,
                  record::Placement& placement) {
  const OrderingQueue& ordering_queue = state.ordering_queue();
  const auto finds_line = [&](const Unplaced& message) {
    return !message.delay && ordering_queue.is_taken(message.ordering);
  };
  const bool waits = entry_id && ordering_queue.has(*entry_id) ? ordering_queue.is_behind(*entry_id)
                                                               : std::ranges::any_of(messages, finds_line);

  Placer placer;
  Address next_pending = state.topics().next_pending_address();
  for (const Unplaced& message : messages) {
    placement.add_blocks(blocks_of(message.bytes));
    if (!waits && !message.delay) {
      placement.add_addresses(raw(placer.place(*message.topic, message.ordering, message.queue)));
      continue;
    }
    placement.add_addresses(raw(std::exchange(next_pending, after(next_pending))));
    auto& pending = *placement.add_pending();
    pending.set_topic_id(raw(message.topic->id()));
    pending.set_ordering(raw(message.ordering));
    pending.set_queue(raw(message.queue));
    if (message.delay) pending.set_due(unix_ms(message.delay.due(now)));
    pending.set_by_own_clock(message.delay.from_commit != Duration{});
  }
}

}  // namespace halfmq::broker
