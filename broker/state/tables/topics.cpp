#include "broker/state/tables/topics.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

// The space charged for a dead letter, whatever the size of its failure. Its message is charged to the original topic.
constexpr std::uint16_t kLetterBlocks = 4;

storage::SlotId slot_of(Address address) { return {raw(queue_of(address)), offset_of(address)}; }

}  // namespace

const Topic* Topics::find(std::string_view name) const {
  const auto found = hashed_.find(name);
  return found == hashed_.end() ? nullptr : found->second;
}

const Topic* Topics::owner_of(Address address) const {
  const auto place = places_.find(queue_of(address));
  return place != places_.end() && address < place->second.queue->end() ? place->second.topic : nullptr;
}

const Topic* Topics::owner_of(QueueNumber queue) const {
  const auto place = places_.find(queue);
  return place == places_.end() ? nullptr : place->second.topic;
}

std::optional<Entry> Topics::stored_entry(Address address) const {
  const auto [entry, loading] = entries_.find(slot_of(address));
  if (!entry && !loading)
    throw storage::IndexDamaged(fmt::format("the index has no entry for address {}", raw(address)));
  return entry;
}

std::optional<Entry> Topics::entry(Address address) const {
  auto entry = stored_entry(address);
  if (!entry || entry->origin == Address{}) return entry;

  auto original = this->entry(entry->origin);
  if (original) {
    original->ordinal = entry->ordinal;
    original->visible_at = entry->visible_at;
    original->clock = entry->clock;
    original->uptime = entry->uptime;
    original->origin = entry->origin;
  }
  return original;
}

std::optional<Entry> Topics::entry_if_kept(Address address) const {
  for (Address at = address; at != Address{};) {
    const auto [found, loading] = entries_.find(slot_of(at));
    if (loading) throw NotLoaded();
    if (!found) return std::nullopt;
    at = found->origin;
  }
  return entry(address);
}

void Topics::add(const record::Topic& topic) {
  auto& [name, added] = *by_name_.try_emplace(topic.name()).first;
  hashed_[name] = &added;
  added.name = name;
  snapshot_cache_.added(snapshot_cache_.changing(added));
  added.pending = topic.pending();
  added.limits = topic.limits();
  pending_blocks_ += added.pending_blocks = topic.pending_blocks();
  added.gone = AddressSet(topic.gone());
  visible_blocks_ += added.blocks = topic.blocks();
  for (int at = 0; at + 1 < topic.origins_size(); at += 2) {
    for (std::uint64_t origin = topic.origins(at); origin < topic.origins(at + 1); ++origin)
      added.origins.add(Address{origin});
  }
  added.origins.for_each([this](Address origin) { pinned_.add(origin); });
  added.added_queues = topic.added_queues();
  add_queues(added, topic);
}

void Topics::widen(const record::Topic& more) {
  Topic& topic = snapshot_cache_.changing(by_name_.at(more.name()));
  topic.added_queues += static_cast<std::uint32_t>(more.queues_size());
  add_queues(topic, more);
}

void Topics::add_queues(Topic& topic, const record::Topic& described) {
  for (const auto& queue : described.queues()) {
    topic.queues.push_back({QueueNumber{queue.number()}, queue.size()});
    topic.size += queue.size();
    next_queue_number_ = std::max(next_queue_number_, QueueNumber{queue.number() + 1});
  }
  for (Queue& queue : topic.queues) places_[queue.number] = {&topic, &queue};
}

void Topics::remove(std::string_view name) {
  const auto topic = by_name_.find(name);
  for (const Queue& queue : topic->second.queues) places_.erase(queue.number);
  topic->second.origins.for_each([this](Address origin) { pinned_.remove(origin); });
  visible_blocks_ -= topic->second.blocks;
  pending_blocks_ -= topic->second.pending_blocks;
  hashed_.erase(topic->first);
  by_name_.erase(topic);
}

TopicId Topics::append(Address address, Entry entry) {
  const auto [topic, queue] = changing(queue_of(address));
  if (address != queue->end()) throw std::logic_error(fmt::format("a record leaves a gap in topic {}", topic->name));
  entry.ordinal = topic->size++;
  ++queue->size;
  topic->blocks += entry.blocks;
  visible_blocks_ += entry.blocks;
  entries_.put(slot_of(address), entry);
  return topic->id();
}

void Topics::add_pending(Address address, const Entry& entry) {
  entries_.put(slot_of(address), entry);
  pending_stored_ = raw(address) - raw(address_of(kPendingQueue, 0)) + 1;
  Topic& topic = *changing(QueueNumber{raw(entry.destination)}).topic;
  ++topic.pending;
  topic.pending_blocks += entry.blocks;
  pending_blocks_ += entry.blocks;
}

void Topics::end_pending(TopicId id, std::uint16_t blocks) {
  const auto place = places_.find(QueueNumber{raw(id)});
  // After a repair, the message may never have been counted.
  if (place == places_.end() || place->second.topic->pending_blocks < blocks) return;
  --snapshot_cache_.changing(*place->second.topic).pending;
  place->second.topic->pending_blocks -= blocks;
  pending_blocks_ -= blocks;
}

TopicId Topics::append_letter(Address address, Entry entry) {
  entry.blocks = kLetterBlocks;
  changing(queue_of(address)).topic->origins.add(entry.origin);
  pinned_.add(entry.origin);
  return append(address, entry);
}

void Topics::withdraw(Address dead_letter, Address origin) {
  Topic& topic = *changing(queue_of(dead_letter)).topic;
  topic.origins.remove(origin);
  pinned_.remove(origin);
  AddressSet letter;
  letter.insert(dead_letter, after(dead_letter));
  expire(topic.id(), letter, kLetterBlocks);
}

void Topics::expire(TopicId id, const AddressSet& addresses, std::uint64_t blocks) {
  Topic& topic = *changing(QueueNumber{raw(id)}).topic;
  for (const auto& [first, end] : addresses.ranges()) topic.gone.insert(first, end);
  blocks = std::min(blocks, topic.blocks);  // After a repair, `blocks` may include messages that were lost.
  topic.blocks -= blocks;
  visible_blocks_ -= blocks;
}

void Topics::leave_gap(Address first, Address end) {
  const auto [topic, queue] = changing(queue_of(first));
  topic->gone.insert(first, end);
  topic->size += raw(end) - raw(first);
  queue->size = offset_of(end);
}

void Topics::replace(Address address, const Entry& entry) { entries_.put(slot_of(address), entry); }

void Topics::add_to_snapshot(std::string& encoded) const {
  record::Snapshot snapshot;
  snapshot.set_pending_stored(pending_stored_);
  snapshot.set_next_queue_number(raw(next_queue_number_));
  std::ignore = snapshot.AppendToString(&encoded);
  snapshot_cache_.append_all(by_name_, encoded);
}

void encode_topic(const Topic& topic, record::Snapshot& snapshot) {
  auto& encoded = *snapshot.add_topics();
  encoded.set_name(topic.name);
  encoded.set_pending(topic.pending);
  encoded.set_added_queues(topic.added_queues);
  encoded.set_blocks(topic.blocks);
  encoded.set_pending_blocks(topic.pending_blocks);
  *encoded.mutable_limits() = topic.limits;
  topic.gone.copy_to(*encoded.mutable_gone());
  topic.origins.copy_to(*encoded.mutable_origins());
  for (const Queue& queue : topic.queues) {
    auto& encoded_queue = *encoded.add_queues();
    encoded_queue.set_number(raw(queue.number));
    encoded_queue.set_size(queue.size);
  }
}

void Topics::restore(const record::Snapshot& snapshot) {
  for (const auto& topic : snapshot.topics()) add(topic);
  catch_up(snapshot);
}

void Topics::catch_up(const record::Snapshot& snapshot) {
  pending_stored_ = std::max(pending_stored_, snapshot.pending_stored());
  next_queue_number_ = std::max(next_queue_number_, QueueNumber{snapshot.next_queue_number()});
}

}  // namespace halfmq::broker
