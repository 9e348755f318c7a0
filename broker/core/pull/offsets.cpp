#include "broker/core/pull/offsets.hpp"

#include "broker/core/consume/feed.hpp"
#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

constexpr int kLongestScan = 2048;
constexpr Duration kDeadLetterRetry = std::chrono::minutes(10);

}  // namespace

bool Scan::take(const Found& message) {
  const std::size_t more = bytes + message.entry.content.size;
  if (!found.empty() && (found.size() >= limits.messages || more > limits.bytes)) return false;
  found.push_back(message);
  bytes = more;
  return true;
}

const Progress& Offsets::follow(const Group& group, const Topic& topic, const record::Terms* filter) {
  if (group.progress_in(topic.id()) == nullptr)
    catalog_.subscribe(group, topic, filter != nullptr ? *filter : record::Terms());
  const Progress& progress = group.progress.at(topic.id());
  if (filter != nullptr &&
      (!is_same_filter(*filter, progress.terms) || filter->filters_differ() != progress.terms.filters_differ())) {
    catalog_.set_filter(group, topic, *filter, host_.wall_time());
  }
  return progress;
}

Address Offsets::read(const Reading& reading, const Queue& queue, Address from, Scan& scan) const {
  const auto skip_done = [&](Address address) {
    if (reading.progress == nullptr) return reading.topic->gone.first_absent_from(address);
    if (address < reading.offset) address = first_in_neither(reading.topic->gone, reading.progress->aside, address);
    return address < reading.offset ? address : reading.progress->first_open(address);
  };
  Address next = skip_done(from);
  for (int looked = 0; next < queue.end() && looked < kLongestScan; ++looked, next = skip_done(after(next))) {
    const auto entry = state_.topics().entry(next);
    const auto is_own = entry ? matcher_.takes(*reading.filter, next, *entry) : std::nullopt;
    const auto is_wanted =
        entry && is_own == false && reading.wanted != nullptr ? matcher_.takes(*reading.wanted, next, *entry) : is_own;
    if (!is_wanted && next == from) throw NotLoaded();
    if (is_wanted == false) continue;
    if (!entry || is_own != true) break;
    if (!scan.take({next, *entry, reading.progress != nullptr ? reading.progress->failed_attempts(next) : 0})) break;
  }
  return next;
}

void Offsets::commit(const Group& group, Address first, Address end) {
  record::Record record;
  auto& committed = *record.mutable_offset_moved();
  committed.set_group_id(raw(group.id));
  committed.set_from(raw(first));
  committed.set_to(raw(end));
  journal_.write(record);
}

void Offsets::uncommit(const Group& group, Address from) {
  record::Record record;
  record.mutable_offset_moved()->set_group_id(raw(group.id));
  record.mutable_offset_moved()->set_to(raw(from));
  journal_.write(record);
}

void Offsets::take_up(const Group& group, const Progress& progress, const Queue& queue) {
  if (!progress.moved_queues.contains(queue.number)) return;
  record::Record record;
  record.mutable_taken_up()->set_group_id(raw(group.id));
  record.mutable_taken_up()->set_queue_number(raw(queue.number));
  journal_.write(record);
}

void Offsets::begin_at(const Group& group, const Topic& topic, Address start) {
  record::Record record;
  auto& subscribed = *record.mutable_subscribed();
  subscribed.set_group_id(raw(group.id));
  subscribed.set_topic_id(raw(topic.id()));
  *subscribed.mutable_terms() = group.progress.at(topic.id()).terms;
  subscribed.add_skip_to(raw(start));
  journal_.write(record);
}

std::uint32_t Offsets::failed_attempts(const Group& group, const Progress& progress, Address address) const {
  return progress.is_settled(address) ? state_.message_index().attempts_of(group.id, address)
                                      : progress.failed_attempts(address);
}

void Offsets::send_back(const Group& group, const Topic& topic, Address address, std::optional<Duration> delay) {
  const Progress& progress = follow(group, topic, nullptr);
  if (topic.gone.contains(address)) return;
  const Retry* retry = progress.retry_of(address);
  if (retry != nullptr && retry->due > host_.now() && progress.aside.contains(address)) return;
  // Otherwise another consumer has finished a message that this one failed. A repeat is safer than a loss.
  if (progress.settled.contains(address) && is_dead_letter(group, address)) return;

  const FailedAttempt attempt{&group, &topic, address, failed_attempts(group, progress, address) + 1,
                              "its consumer sent it back"};
  if (!delay && !topic.holds_dead_letters()) return failures_.give_up(attempt, false);
  failures_.retry(attempt, delay.value_or(kDeadLetterRetry), true);
}

bool Offsets::is_dead_letter(const Group& group, Address address) const {
  const Topic* dead = state_.topics().find(dead_letter_topic_of(group.name));
  if (dead == nullptr) return false;
  const auto letters = state_.message_index().letters_of(address, dead->queues.front().number);
  return !letters.empty() && !dead->gone.contains(letters.front());
}

void Offsets::settle_set_aside(const Group& group, const std::vector<Address>& addresses) {
  if (addresses.empty()) return;
  record::Record record;
  record.mutable_acknowledged()->set_group_id(raw(group.id));
  for (const Address address : addresses) record.mutable_acknowledged()->add_addresses(raw(address));
  journal_.write(record);
}

}  // namespace halfmq::broker
