// Applies the records that expire messages, and those that relocate live data out of old segments.
//
// Once segments have been deleted, a rebuild meets records about messages that it has not seen. It keeps the counts
// right and leaves blank entries. By the end of the log, each blank entry has expired or a Moved record has filled it
// in.
#include "broker/state/state.hpp"
#include "storage/fs/invariant.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kMaxTrimMarks = 64;

Outcome decode(const record::Moved::Outcome& outcome) {
  return {.prepared_at = time_at(outcome.prepared_at()),
          .decided_at = time_at(outcome.decided_at()),
          .first = Address{outcome.first()},
          .checks = outcome.checks(),
          .messages = static_cast<std::uint16_t>(outcome.messages()),
          .state = static_cast<TxnState>(outcome.state()),
          .decider = static_cast<Decider>(outcome.decider())};
}

}  // namespace

void State::expire(const record::Expired& expired) {
  const TopicId topic{expired.topic_id()};
  const AddressSet addresses(expired.addresses());
  topics_.expire(topic, addresses, expired.blocks());
  if (addresses.size() > 0)
    groups_.forget(topic, addresses.ranges().begin()->first, addresses.ranges().rbegin()->second);
}

std::uint64_t State::leave_gap(Address end) {
  const Topic& topic = *topics_.owner_of(queue_of(end));
  const Address first = topic.queues[topic.index_of(queue_of(end))].end();
  if (end <= first) return 0;
  topics_.leave_gap(first, end);
  groups_.forget(topic.id(), first, end);
  return raw(end) - raw(first);
}

void State::withdraw(Address letter, Address origin) {
  const Topic* topic = topics_.owner_of(letter);
  if (topic == nullptr || topic->gone.contains(letter)) return;
  topics_.withdraw(letter, origin);
  groups_.forget(topic->id(), letter, after(letter));
}

void State::move(const record::Moved& moved, Payload payload) {
  const TxnId id = TxnId::from(moved.id());
  const Outcome outcome = decode(moved.outcome());
  if (moved.has_held()) {
    HeldTxn txn = held_of(id, moved.held(), outcome, payload);
    txn.presumed_at = millis(moved.presumed_at_ms());
    transactions_.hold(id, std::move(txn), uptime_);
  } else if (moved.has_outcome()) {
    transactions_.replace(id, outcome);
  }
  for (const auto& entry : moved.entries()) {
    move_entry(id, entry, payload);
    const Address origin = after(outcome.first, entry.index());
    if (moved.has_outcome() && raw(origin) != entry.address()) message_index_.forward(origin, Address{entry.address()});
  }
  for (const auto& queued : moved.ordering_entries()) ordering_queue_.replace(queued);
}

void State::move_entry(TxnId id, const record::Moved::Entry& moved, Payload& payload) {
  const Address address{moved.address()};
  const Half half = store({id, moved.index()}, moved.stored(), payload);
  Entry entry = entry_of({id, moved.index()}, half, time_at(moved.visible_at()));
  entry.destination = TopicId{moved.topic_id()};
  entry.ordinal = moved.ordinal();
  entry.uptime = millis(moved.uptime_ms());
  entry.origin = Address{moved.origin()};
  entry.clock = moved.by_own_clock() ? Clock::own : Clock::wall;
  topics_.replace(address, entry);

  if (entry.origin != Address{}) message_index_.add_letter(entry.origin, address);
  if (moved.is_timer() && !delay_queue_.has(address)) {
    delay_queue_.add({entry.visible_at, {address, entry.ordering, entry.destination, entry.queue, entry.blocks}},
                     entry.clock);
  }
}

void State::review_producers(const record::ProducersReviewed& reviewed) {
  for (const auto& kept : reviewed.kept()) {
    transactions_.keep(InstanceId{kept.instance()},
                       {kept.highest_sequence(), kept.forgotten_below(), millis(kept.last_used_ms())});
  }
  for (const std::uint64_t instance : reviewed.dropped()) transactions_.drop(InstanceId{instance});
  if (reviewed.dropped().empty()) return;
  std::erase_if(claims_, [&](const auto& claim) {
    const bool released = std::ranges::binary_search(reviewed.dropped(), raw(claim.second));
    if (released) last_released_owner_ = std::max(last_released_owner_, claim.second);
    return released;
  });
}

void State::trim(const record::Trimmed& trimmed) {
  invariant(storage::Position{trimmed.start()} >= log_start(), "the log's start never moves back");
  effects_.is_trimmed = true;
  trims_.push_back(trimmed);
  if (trims_.size() <= kMaxTrimMarks) return;
  // Dropping a trim point only keeps some outcomes longer, so drop the one whose neighbours are closest in time.
  const auto span = [this](std::size_t at) { return trims_[at + 1].uptime_ms() - trims_[at - 1].uptime_ms(); };
  std::size_t least = 1;
  for (std::size_t at = 2; at + 1 < trims_.size(); ++at) least = span(at) < span(least) ? at : least;
  const bool first_is_past = trims_[1].start() <= trimmed.outcomes_before();
  trims_.erase(trims_.begin() + static_cast<std::ptrdiff_t>(first_is_past ? 0 : least));
}

storage::Position State::log_start() const { return storage::Position{trims_.empty() ? 0 : trims_.back().start()}; }

storage::Position State::trimmed_by(Duration uptime) const {
  storage::Position start{};
  for (const auto& trim : trims_) {
    if (millis(trim.uptime_ms()) <= uptime) start = storage::Position{trim.start()};
  }
  return start;
}

std::uint64_t State::needed_bytes() const {
  return (topics_.blocks() + transactions_.held_blocks()) * kBlockBytes + workflows_.bytes();
}

}  // namespace halfmq::broker
