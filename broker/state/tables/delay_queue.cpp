#include "broker/state/tables/delay_queue.hpp"

namespace halfmq::broker {
namespace {

constexpr auto kLater = [](const DelayQueue::Timer& a, const DelayQueue::Timer& b) {
  return std::pair(a.due, a.message.address) > std::pair(b.due, b.message.address);
};

constexpr std::uint64_t kWordBits = 64;

std::uint64_t bit_of(Address address) { return std::uint64_t{1} << (raw(address) % kWordBits); }

}  // namespace

record::OrderingEntry::Waiting to_row(const Pending& message) {
  record::OrderingEntry::Waiting row;
  row.set_address(raw(message.address));
  row.set_ordering(raw(message.ordering));
  row.set_topic_id(raw(message.topic));
  row.set_queue(raw(message.queue));
  row.set_blocks(message.blocks);
  return row;
}

Pending from_row(const record::OrderingEntry::Waiting& row) {
  return {Address{row.address()}, Digest{row.ordering()}, TopicId{row.topic_id()}, queue_choice(row.queue()),
          static_cast<std::uint16_t>(row.blocks())};
}

bool DelayQueue::has(Address address) const {
  const auto word = present_.find(raw(address) / kWordBits);
  return word != present_.end() && (word->second & bit_of(address)) != 0;
}

void DelayQueue::mark(Address address) {
  present_[raw(address) / kWordBits] |= bit_of(address);
  ++size_;
}

void DelayQueue::add(const Timer& timer, Clock clock) {
  mark(timer.message.address);
  push(timer, clock);
  unsaved_.emplace_back(timer, clock);
}

void DelayQueue::push(const Timer& timer, Clock clock) {
  if (is_held_back(timer.message.address)) {
    parked_[timer.message.address] = {timer, clock};
    return;
  }
  auto& heap = heaps_.at(raw(clock));
  heap.push_back(timer);
  std::ranges::push_heap(heap, kLater);
}

bool DelayQueue::is_held_back(Address address) const {
  const auto hold = holds_.lower_bound({address, {}});
  return hold != holds_.end() && hold->first == address;
}

void DelayQueue::hold_back(Address address, TxnId by) {
  holds_.emplace(address, by);
  for (const Clock clock : {Clock::wall, Clock::own}) prune(clock);
}

void DelayQueue::let_go(Address address, TxnId by) {
  holds_.erase({address, by});
  if (const auto parked = parked_.extract(address)) push(parked.mapped().first, parked.mapped().second);
}

std::vector<Pending> DelayQueue::all() const {
  std::vector<Pending> messages;
  for (const auto& heap : heaps_) {
    for (const Timer& timer : heap) {
      if (has(timer.message.address)) messages.push_back(timer.message);
    }
  }
  for (const auto& [address, parked] : parked_) messages.push_back(parked.first.message);
  return messages;
}

void DelayQueue::remove(Address address) {
  if (!has(address)) return;
  --size_;
  const auto word = present_.find(raw(address) / kWordBits);
  word->second ^= bit_of(address);
  if (word->second == 0) present_.erase(word);
  if (address <= highest_saved_) stale_rows_.push_back(address);
  parked_.erase(address);

  for (const Clock clock : {Clock::wall, Clock::own}) prune(clock);
}

// Takes the timers that are removed or held back off the top of the heap. While most timers are removed ones, it also
// drops a few of those from elsewhere; dropping all at once would stall the event loop.
void DelayQueue::prune(Clock clock) {
  auto& heap = heaps_.at(raw(clock));
  constexpr int kProbes = 8;
  constexpr std::size_t kScatter = 2'654'435'761;
  for (int probe = 0; probe < kProbes && !heap.empty() && size_ < (heaps_[0].size() + heaps_[1].size()) / 2; ++probe) {
    const auto timer = heap.begin() + static_cast<std::ptrdiff_t>(++probes_ * kScatter % heap.size());
    if (has(timer->message.address)) continue;
    timer->due = Time::min();  // So that it rises to the top.
    std::push_heap(heap.begin(), std::next(timer), kLater);
    std::ranges::pop_heap(heap, kLater);
    heap.pop_back();
  }
  for (; !heap.empty(); heap.pop_back()) {
    if (const Address top = heap.front().message.address; has(top)) {
      if (!is_held_back(top)) return;
      parked_[top] = {heap.front(), clock};
    }
    std::ranges::pop_heap(heap, kLater);
  }
}

void DelayQueue::save(storage::RowChanges& changes) {
  for (const Address address : std::exchange(stale_rows_, {})) {
    changes.push_back({storage::row_key(kTimerRows, {raw(address)}), std::nullopt});
  }
  for (const auto& [timer, clock] : std::exchange(unsaved_, {})) {
    const auto& [due, message] = timer;
    if (!has(message.address)) continue;
    highest_saved_ = std::max(highest_saved_, message.address);
    checkpoint::Timer row;
    *row.mutable_message() = to_row(message);
    row.set_due(unix_ms(due));
    row.set_by_own_clock(clock == Clock::own);
    changes.push_back({storage::row_key(kTimerRows, {raw(message.address)}), row.SerializeAsString()});
  }
}

void DelayQueue::load(storage::Index& index) {
  scan_rows<checkpoint::Timer>(index, kTimerRows, [&](const auto& row) {
    auto& heap = heaps_.at(raw(row.by_own_clock() ? Clock::own : Clock::wall));
    heap.push_back({time_at(row.due()), from_row(row.message())});
    mark(highest_saved_ = heap.back().message.address);
  });
  for (auto& heap : heaps_) std::ranges::make_heap(heap, kLater);
}

}  // namespace halfmq::broker
