#include "broker/state/tables/ordering_queue.hpp"

#include "broker/state/tables/delay_queue.hpp"

namespace halfmq::broker {

bool OrderingQueue::is_taken(Digest key) const {
  const auto first = lines_.lower_bound({key, Sequence{}});
  return first != lines_.end() && first->first == key;
}

std::optional<Address> OrderingQueue::holder_of(Address entry_id) const {
  for (Sequence sequence = sequences_.at(entry_id);;) {
    const OrderingEntry& queued = entries_.at(sequence);
    if (queued.messages.empty()) return queued.entry_id;
    if (queued.behind == 0) return std::nullopt;
    for (const Digest key : queued.keys) sequence = std::min(sequence, lines_.lower_bound({key, Sequence{}})->second);
  }
}

const std::vector<Pending>* OrderingQueue::next() const {
  return ready_.empty() ? nullptr : &entries_.at(*ready_.begin()).messages;
}

void OrderingQueue::join(Address entry_id, std::vector<Digest> keys, Sequence sequence) {
  std::erase(keys, Digest{});
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  unsaved_.created(sequence);
  enter(sequence, {.entry_id = entry_id, .keys = std::move(keys)});
}

void OrderingQueue::enter(Sequence sequence, OrderingEntry queued) {
  for (const Digest key : queued.keys) {
    const auto first = lines_.lower_bound({key, Sequence{}});
    if (first != lines_.end() && first->first == key) {
      // Only an entry that compaction has relocated can be earlier than those already in the line.
      ++(first->second < sequence ? queued : entries_.at(first->second)).behind;
      if (sequence < first->second) ready_.erase(first->second);
    }
    lines_.emplace(key, sequence);
  }
  if (queued.behind == 0 && !queued.messages.empty()) ready_.insert(sequence);
  waiting_messages_ += queued.messages.size();
  sequences_[queued.entry_id] = sequence;
  entries_.emplace_hint(entries_.end(), sequence, std::move(queued));
}

void OrderingQueue::wait(Address entry_id, std::vector<Pending> messages, Sequence sequence) {
  if (!has(entry_id)) {
    std::vector<Digest> keys(messages.size());
    std::ranges::transform(messages, keys.begin(), &Pending::ordering);
    join(entry_id, std::move(keys), sequence);
  }
  sequence = sequences_.at(entry_id);
  OrderingEntry& queued = entries_.at(sequence);
  sequences_.erase(entry_id);
  queued.entry_id = messages.front().address;
  sequences_[queued.entry_id] = sequence;
  waiting_messages_ += messages.size();
  queued.messages = std::move(messages);
  if (queued.behind == 0) ready_.insert(sequence);
  unsaved_.changed(sequence);
}

void OrderingQueue::leave(Address entry_id) {
  const Sequence* found = entries_.empty() ? nullptr : sequences_.find(entry_id);
  if (found == nullptr) return;
  const Sequence sequence = *found;
  const OrderingEntry queued = std::move(entries_.extract(sequence).mapped());
  sequences_.erase(entry_id);
  ready_.erase(sequence);
  waiting_messages_ -= queued.messages.size();
  unsaved_.erased(sequence);

  for (const Digest key : queued.keys) {
    lines_.erase({key, sequence});
    const auto first = lines_.lower_bound({key, Sequence{}});
    if (first == lines_.end() || first->first != key || first->second < sequence) continue;
    OrderingEntry& successor = entries_.at(first->second);
    if (--successor.behind == 0 && !successor.messages.empty()) ready_.insert(first->second);
  }
}

void OrderingQueue::describe(Address entry_id, record::OrderingEntry& out) const {
  const Sequence sequence = sequences_.at(entry_id);
  const OrderingEntry& queued = entries_.at(sequence);
  out.set_sequence(raw(sequence));
  out.set_entry_id(raw(entry_id));
  for (const Digest key : queued.keys) out.add_keys(raw(key));
  for (const Pending& message : queued.messages) *out.add_messages() = to_row(message);
}

void OrderingQueue::replace(const record::OrderingEntry& queued) {
  leave(Address{queued.entry_id()});
  enter(queued);
  unsaved_.changed(Sequence{queued.sequence()});
}

void OrderingQueue::enter(const record::OrderingEntry& row) {
  OrderingEntry queued{.entry_id = Address{row.entry_id()}};
  for (const std::uint64_t key : row.keys()) queued.keys.push_back(Digest{key});
  for (const auto& message : row.messages()) queued.messages.push_back(from_row(message));
  enter(Sequence{row.sequence()}, std::move(queued));
}

std::vector<Address> OrderingQueue::waiting() const {
  std::vector<Address> addresses;
  for (const auto& [sequence, queued] : entries_) {
    if (!queued.messages.empty()) addresses.push_back(queued.entry_id);
  }
  return addresses;
}

void OrderingQueue::save(storage::RowChanges& changes) {
  unsaved_.take([&](Sequence sequence) {
    auto& change = changes.emplace_back();
    change.key = storage::row_key(kOrderingRows, {raw(sequence)});
    const auto queued = entries_.find(sequence);
    if (queued == entries_.end()) return;
    record::OrderingEntry row;
    describe(queued->second.entry_id, row);
    change.value = row.SerializeAsString();
  });
}

void OrderingQueue::load(storage::Index& index) {
  scan_rows<record::OrderingEntry>(index, kOrderingRows, [this](const record::OrderingEntry& row) { enter(row); });
}

}  // namespace halfmq::broker
