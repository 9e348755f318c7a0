#include "broker/state/tables/groups.hpp"

namespace halfmq::broker {
namespace {

constexpr Address kPastAll{UINT64_MAX};

// Adds the range to the set, extended over the gone addresses on either side.
void insert_across(const AddressSet& gone, AddressSet& set, Address first, Address end) {
  set.insert(gone.start_before(first), gone.first_absent_from(end));
}

// Drops the set's ranges that are wholly gone, and joins ranges that have only gone addresses between them. It works
// from `first` to the first range past `end`.
void tidy(const AddressSet& gone, AddressSet& set, Address first, Address end) {
  for (Address at = set.first_present_from(first, kPastAll); at != kPastAll;) {
    const Address start = set.start_before(after(at));
    const Address stop = set.first_absent_from(at);
    if (gone.first_absent_from(start) >= stop) {
      set.erase(start, stop);
    } else {
      set.insert(gone.start_before(start), start);
    }
    at = stop > end ? kPastAll : set.first_present_from(stop, kPastAll);
  }
}

Progress decode(const record::Group::Progress& stored, const Topic& topic) {
  Progress progress{.topic = &topic,
                    .terms = stored.terms(),
                    .settled = AddressSet(stored.settled()),
                    .skipped = AddressSet(stored.skipped()),
                    .aside = AddressSet(stored.aside())};
  for (const std::uint32_t queue : stored.moved_queues()) progress.moved_queues.insert(QueueNumber{queue});
  for (const auto& retry : stored.retries()) {
    progress.retries[Address{retry.address()}] = {retry.attempts(), time_at(retry.due()), Address{retry.dead_letter()}};
  }
  progress.forget_gone({}, kPastAll);
  return progress;
}

void encode(TopicId topic, const Progress& progress, record::Group::Progress& stored) {
  stored.set_topic_id(raw(topic));
  *stored.mutable_terms() = progress.terms;
  progress.settled.copy_to(*stored.mutable_settled());
  progress.skipped.copy_to(*stored.mutable_skipped());
  progress.aside.copy_to(*stored.mutable_aside());
  for (const QueueNumber queue : progress.moved_queues) stored.add_moved_queues(raw(queue));
  for (const auto& [address, retry] : progress.retries) {
    auto& stored_retry = *stored.add_retries();
    stored_retry.set_address(raw(address));
    stored_retry.set_attempts(retry.attempts);
    stored_retry.set_due(unix_ms(retry.due));
    stored_retry.set_dead_letter(raw(retry.dead_letter));
  }
}

}  // namespace

std::uint64_t Progress::blocking() const {
  return static_cast<std::uint64_t>(
      std::ranges::count_if(retries, [](const auto& item) { return item.second.blocks(); }));
}

std::uint64_t Progress::backlog() const {
  std::uint64_t backlog = topic->kept() - settled.size();
  for (const auto& [first, end] : settled.ranges())
    backlog += topic->gone.count_below(end) - topic->gone.count_below(first);
  return backlog;
}

std::uint64_t Progress::backlog(Address first, Address end) const {
  std::uint64_t backlog = 0;
  for (Address gap = settled.first_absent_from(first); gap < end;) {
    const Address gap_end = settled.first_present_from(gap, end);
    backlog += topic->kept(gap, gap_end);
    gap = settled.first_absent_from(gap_end);
  }
  return backlog;
}

Address Progress::first_open(Address from) const {
  for (;;) {
    const Address unsettled = first_unsettled(from);
    from = aside.first_absent_from(unsettled);
    if (from == unsettled) return from;
  }
}

void Progress::settle(Address address) {
  insert_across(topic->gone, settled, address, after(address));
  retries.erase(address);
  aside.erase(address, after(address));
}

void Progress::set_aside(Address address) {
  settled.erase(address, after(address));
  skipped.erase(address, after(address));
  aside.insert(address, after(address));
}

void Progress::commit(Address first, Address end) {
  for (Address run = aside.first_absent_from(first); run < end;) {
    const Address run_end = aside.first_present_from(run, end);
    insert_across(topic->gone, settled, run, run_end);
    retries.erase(retries.lower_bound(run), retries.lower_bound(run_end));
    run = aside.first_absent_from(run_end);
  }
}

void Progress::skip(Address first, Address end, bool keep_aside) {
  if (!keep_aside) aside.erase(first, end);
  for (Address gap = first_open(first); gap < end;) {
    const Address gap_end = aside.first_present_from(gap, settled.first_present_from(gap, end));
    insert_across(topic->gone, skipped, gap, gap_end);
    gap = first_open(gap_end);
  }
  commit(first, end);
}

void Progress::reopen(Address first, Address end) {
  settled.erase(first, end);
  skipped.erase(first, end);
  aside.erase(first, end);
  retries.erase(retries.lower_bound(first), retries.lower_bound(end));
}

void Progress::forget_gone(Address first, Address end) {
  const AddressSet& gone = topic->gone;
  for (auto retry = retries.lower_bound(first); retry != retries.end() && retry->first < end;)
    retry = gone.contains(retry->first) ? retries.erase(retry) : std::next(retry);
  for (Address at = aside.first_present_from(first, end); at < end; at = aside.first_present_from(after(at), end)) {
    if (gone.contains(at)) aside.erase(at, after(at));
  }
  tidy(gone, settled, first, end);
  tidy(gone, skipped, first, end);
}

std::vector<const Group*> Groups::readers_of(TopicId topic) const {
  std::vector<const Group*> readers;
  for (auto reader = readers_.lower_bound({topic, {}}); reader != readers_.end() && reader->first.first == topic;
       ++reader) {
    readers.push_back(reader->second);
  }
  return readers;
}

const Group* Groups::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &found->second;
}

const Group* Groups::find(GroupId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

void Groups::add(const record::Group& group, const Topics& topics) {
  Group& added = by_name_[group.name()] = {GroupId{group.id()},  group.name(),      group.settings(),
                                           group.broadcast_of(), group.has_locks(), {}};
  for (const auto& progress : group.progress()) {
    // Only in a repair can the topic be missing.
    if (const Topic* topic = topics.find(TopicId{progress.topic_id()}))
      added.progress[topic->id()] = decode(progress, *topic);
  }
  for (const auto& [topic, progress] : added.progress) readers_[{topic, added.name}] = &added;
  by_id_[added.id] = &added;
  snapshot_cache_.added(added);
}

void Groups::renumber(GroupId id, GroupId new_id) {
  Group* group = &changing(id);
  by_id_.erase(id);
  group->id = new_id;
  by_id_[new_id] = group;
}

void Groups::remove(GroupId id) {
  const auto group = by_name_.find(by_id_.at(id)->name);
  for (const auto& [topic, progress] : group->second.progress) readers_.erase({topic, group->second.name});
  by_name_.erase(group);
  by_id_.erase(id);
}

Progress& Groups::subscribe(GroupId id, const Topic& topic) {
  Group* group = &changing(id);
  readers_[{topic.id(), group->name}] = group;
  return group->progress.try_emplace(topic.id(), Progress{.topic = &topic}).first->second;
}

void Groups::unsubscribe(GroupId id, TopicId topic) {
  Group* group = &changing(id);
  readers_.erase({topic, group->name});
  group->progress.erase(topic);
}

void Groups::forget(TopicId topic, Address first, Address end) {
  for (auto reader = readers_.lower_bound({topic, {}}); reader != readers_.end() && reader->first.first == topic;
       ++reader)
    snapshot_cache_.changing(*reader->second).progress.at(topic).forget_gone(first, end);
}

void Groups::forget_topic(TopicId topic) {
  for (const Group* reader : readers_of(topic)) unsubscribe(reader->id, topic);
}

void encode_group(const Group& group, record::Snapshot& snapshot) {
  auto& encoded = *snapshot.add_groups();
  encoded.set_id(raw(group.id));
  encoded.set_name(group.name);
  *encoded.mutable_settings() = group.settings;
  encoded.set_broadcast_of(group.broadcast_of);
  encoded.set_has_locks(group.has_locks);
  for (const auto& [topic, progress] : group.progress) encode(topic, progress, *encoded.add_progress());
}

}  // namespace halfmq::broker
