#include "broker/core/retention/expirer.hpp"

#include <fmt/format.h>

#include "storage/fs/invariant.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kMessagesPerRecord = 8192;
// After this much work, clients are served again.
constexpr std::size_t kWorkPerStep = 20'000;
constexpr std::size_t kGroupsToWarnOf = 100;

// A topic rests between looks, so that under steady load each look finds enough to be worth a record.
constexpr Duration kLongestRest = std::chrono::minutes(1);

bool is_too_large(const Topic& topic, std::uint64_t blocks_taken = 0) {
  return topic.limits.max_bytes() > 0 && (topic.blocks - blocks_taken) * kBlockBytes > topic.limits.max_bytes();
}

}  // namespace

void Expirer::Harvest::take(Address address, const Entry& entry) {
  addresses.insert(address, after(address));
  blocks += entry.blocks;
}

bool Expirer::Harvest::is_full() const { return addresses.size() >= kMessagesPerRecord; }

Duration Expirer::next_round() const {
  const Duration soonest = last_round_ + retention_.tick();
  return journal_.records() != records_seen_ ? soonest : std::max(soonest, earliest_);
}

Time Expirer::next_deadline() const {
  if (topic_) return awaits_page_ ? kNever : Time{};
  return journal_.time_of(next_round());
}

void Expirer::advance() {
  if (!topic_) {
    if (journal_.uptime() < next_round()) return;
    if (std::exchange(must_look_anew_, false)) outlooks_.clear();
    erase_if(outlooks_, [this](const auto& known) { return state_.topics().find(known.first) == nullptr; });
    topic_.emplace();
    earliest_ = kForever;
    records_seen_ = journal_.records();
  }

  awaits_page_ = false;
  work_ = 0;
  const auto& all = state_.topics().all();
  for (auto next = all.lower_bound(*topic_); next != all.end(); ++next) {
    const Topic& topic = next->second;
    if (++work_ > kWorkPerStep) {
      topic_ = topic.name;
      return;
    }
    if (topic.holds_dead_letters() || topic.kept() == 0) continue;
    if (resume_at_ != Address{} || needs_a_look(topic)) {
      topic_ = topic.name;
      if (!look_at(topic)) return;
      outlooks_[topic.id()] = std::exchange(outlook_, {});
      resume_at_ = {};
    }
    // Only a record can free what is held up, so an idle broker has no need to look again.
    const Outlook& outlook = outlooks_.at(topic.id());
    const bool may_have_changed = outlook.held_up && outlook.records != journal_.records();
    earliest_ = std::min(earliest_, may_have_changed ? outlook.rested : std::max(outlook.rested, outlook.due));
  }
  topic_.reset();
  resume_at_ = {};
  last_round_ = journal_.uptime();
}

bool Expirer::needs_a_look(const Topic& topic) const {
  const auto known = outlooks_.find(topic.id());
  if (known == outlooks_.end() || is_too_large(topic)) return true;
  const Outlook& outlook = known->second;
  const Duration now = journal_.uptime();
  return now >= outlook.rested && (now >= outlook.due || (outlook.held_up && outlook.records != journal_.records()));
}

bool Expirer::look_at(const Topic& topic) {
  // The topic that the last step stopped in may have been deleted.
  if (state_.topics().owner_of(queue_of(resume_at_)) != &topic) {
    resume_at_ = topic.queues.front().begin();
    outlook_ = {.records = journal_.records()};
  }
  Harvest by_age;
  const bool aged =
      std::ranges::all_of(topic.queues, [&](const Queue& queue) { return gather_by_age(topic, queue, by_age); });
  record(topic, by_age);
  if (!aged) return false;
  Harvest by_size;
  const bool sized = gather_by_size(topic, by_size);
  record(topic, by_size);

  const Duration age = topic.limits.max_age_ms() > 0 ? std::min(retention_.messages, millis(topic.limits.max_age_ms()))
                                                     : retention_.messages;
  outlook_.rested = journal_.uptime() + std::min(age / 8, kLongestRest);
  // A message that arrives after this look cannot be old enough any sooner.
  outlook_.due = std::min(outlook_.due, journal_.uptime() + age);
  return sized;
}

bool Expirer::gather_by_age(const Topic& topic, const Queue& queue, Harvest& harvest) {
  if (queue.number < queue_of(resume_at_)) return true;
  const Duration now = journal_.uptime();
  const Duration max_age = topic.limits.max_age_ms() > 0 ? millis(topic.limits.max_age_ms()) : kForever;
  const Duration least_age = std::min(max_age, retention_.messages);
  Address finished_to{};
  for (resume_at_ = first_kept(topic, std::max(resume_at_, queue.begin())); resume_at_ < queue.end();
       resume_at_ = first_kept(topic, resume_at_)) {
    const auto entry = harvest.is_full() ? std::nullopt : read(resume_at_);
    if (!entry) return false;
    const Duration born = entry->uptime + Journal::kUptimeStep;
    if (now - born < least_age) {
      outlook_.due = std::min(outlook_.due, born + least_age);
      break;
    }
    Address finished = resume_at_;
    if (now - born < max_age && resume_at_ >= finished_to) {
      if (work_ > kWorkPerStep) return false;
      std::tie(finished, finished_to) = finished_from(topic, resume_at_, queue.end());
    }
    if (finished == resume_at_) {
      harvest.take(resume_at_, *entry);
    } else {
      outlook_.held_up = true;
      if (max_age != kForever) outlook_.due = std::min(outlook_.due, born + max_age);
    }
    resume_at_ = std::max(finished, after(resume_at_));
  }
  return true;
}

bool Expirer::gather_by_size(const Topic& topic, Harvest& harvest) {
  if (!is_too_large(topic)) return true;
  std::vector<Address> heads;
  heads.reserve(topic.queues.size());
  for (const Queue& queue : topic.queues) heads.push_back(first_kept(topic, queue.begin()));

  while (is_too_large(topic, harvest.blocks)) {
    std::optional<std::pair<std::size_t, Entry>> oldest;
    for (std::size_t queue = 0; queue < heads.size(); ++queue) {
      const auto entry = heads[queue] < topic.queues[queue].end() ? read(heads[queue]) : std::nullopt;
      if (entry && (!oldest || entry->ordinal < oldest->second.ordinal)) oldest = {queue, *entry};
    }
    if (awaits_page_ || harvest.is_full()) return false;
    if (!oldest) break;
    Address& head = heads[oldest->first];
    harvest.take(head, oldest->second);
    head = first_kept(topic, after(head));
    if (work_ > kWorkPerStep) return false;
  }
  return true;
}

void Expirer::record(const Topic& topic, const Harvest& harvest) {
  if (harvest.addresses.size() == 0) return;
  std::vector<std::pair<const Group*, std::uint64_t>> backlogs;
  if (topic.limits.max_age_ms() > 0 || topic.limits.max_bytes() > 0) {
    for (const Group* group : state_.groups().readers_of(topic.id()))
      backlogs.emplace_back(group, group->progress.at(topic.id()).backlog());
    work_ += backlogs.size();
  }
  for (const auto& [first, end] : harvest.addresses.ranges())
    invariant(state_.topics().pinned().first_present_from(first, end) == end,
              "a message with a dead letter never expires");
  record::Record record;
  auto& expired = *record.mutable_expired();
  expired.set_topic_id(raw(topic.id()));
  harvest.addresses.copy_to(*expired.mutable_addresses());
  expired.set_blocks(harvest.blocks);
  journal_.write(record);

  std::size_t behind = 0;
  for (const auto& [group, backlog] : backlogs) {
    const std::uint64_t unread = backlog - group->progress.at(topic.id()).backlog();
    if (unread == 0) continue;
    dispatcher_.reconsider(*group);
    if (++behind > kGroupsToWarnOf) continue;
    host_.warn(fmt::format("topic {} has dropped {} message(s) past its limit that group {} had not read", topic.name,
                           unread, group->name));
  }
  if (behind > kGroupsToWarnOf)
    host_.warn(fmt::format("{} more groups have missed messages of topic {}", behind - kGroupsToWarnOf, topic.name));
}

Address Expirer::first_kept(const Topic& topic, Address from) const {
  return first_in_neither(topic.gone, state_.topics().pinned(), from);
}

std::pair<Address, Address> Expirer::finished_from(const Topic& topic, Address from, Address end) {
  Address first = from;
  Address stop = end;
  for (const Group* group : state_.groups().readers_of(topic.id())) {
    const AddressSet& settled = group->progress.at(topic.id()).settled;
    first = settled.first_present_from(first, end);
    stop = std::min(stop, settled.first_absent_from(from));
    ++work_;
  }
  return {first, first == from ? stop : first};
}

std::optional<Entry> Expirer::read(Address address) {
  ++work_;
  auto entry = state_.topics().stored_entry(address);
  awaits_page_ = awaits_page_ || !entry;
  return entry;
}

}  // namespace halfmq::broker
