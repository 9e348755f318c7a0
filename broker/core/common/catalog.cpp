#include "broker/core/common/catalog.hpp"

#include <fmt/format.h>

#include <set>

#include "broker/core/common/group_settings.hpp"
#include "broker/core/filter/selector.hpp"
#include "broker/state/base/features.hpp"
#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

void refuse_half_topic(std::string_view name) {
  if (name != kHalfTopic) return;
  throw Refusal(wire::Refusal::INVALID,
                fmt::format("{} is the system topic of half messages; applications cannot use or delete it", name));
}

void check_writable(std::string_view name) {
  refuse_if(wire::check_name("topic", name));
  refuse_half_topic(name);
  if (name.starts_with(kDeadLetterPrefix)) {
    throw Refusal(wire::Refusal::INVALID,
                  fmt::format("topic {} is reserved: only the broker writes to {} topics", name, kDeadLetterPrefix));
  }
  if (name.starts_with(kRetryPrefix)) {
    throw Refusal(wire::Refusal::INVALID,
                  fmt::format("topic {} is reserved for the retries of RocketMQ clients", name));
  }
}

void check_queue_count(std::uint32_t queues) {
  if (queues <= kMaxQueues) return;
  throw Refusal(wire::Refusal::TOO_LARGE, fmt::format("a topic may have at most {} queues", kMaxQueues));
}

}  // namespace

std::string dead_letter_topic_of(std::string_view group) { return std::string(kDeadLetterPrefix).append(group); }

void require_room(std::string_view what, std::size_t count, std::size_t limit) {
  if (count >= limit)
    throw Refusal(wire::Refusal::TOO_LARGE, fmt::format("the broker has its limit of {} {}", limit, what));
}

void Catalog::create_topic(const wire::CreateTopic& request) {
  check_writable(request.name());
  check_queue_count(request.queues());
  if (const Topic* topic = state_.topics().find(request.name())) {
    if (request.queues() == 0 || request.queues() == topic->queues.size()) return;
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("topic {} already exists, with {} queues", topic->name, topic->queues.size()));
  }
  require_room_for_topic();
  add_topic(request.name(), request.queues() == 0 ? kDefaultQueues : request.queues());
}

void Catalog::create_group(const wire::ConfigureGroup& request) {
  refuse_if(wire::check_name("group", request.name()));
  const Group* group = state_.groups().find(request.name());
  if (group == nullptr) {
    add_group(request.name(), merged(default_settings(), request.settings()));
  } else if (merged(group->settings, request.settings()).SerializeAsString() != group->settings.SerializeAsString()) {
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("group {} already exists, with other settings; update it instead", group->name));
  }
}

void Catalog::limit_topic(const wire::LimitTopic& request) {
  check_writable(request.name());
  record::Record record;
  auto& limited = *record.mutable_topic_limited();
  const Topic& topic = existing_topic(request.name());
  limited.set_name(topic.name);
  auto& limits = *limited.mutable_limits() = topic.limits;
  if (!request.keeps_age())
    limits.set_max_age_ms(std::min(request.limits().max_age_ms(), to_millis(std::chrono::years(100))));
  if (!request.keeps_bytes()) limits.set_max_bytes(request.limits().max_bytes());
  journal_.write(record);
}

void Catalog::widen_topic(const Topic& topic, std::uint32_t queues) {
  if (queues == topic.queues.size()) return;
  check_writable(topic.name);
  check_queue_count(queues);
  if (queues < topic.queues.size()) {
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("topic {} has {} queues, and cannot lose any", topic.name, topic.queues.size()));
  }
  require_room_for_queues();
  record::Record record;
  record.mutable_topic_widened()->set_name(topic.name);
  number_queues(*record.mutable_topic_widened(), queues - static_cast<std::uint32_t>(topic.queues.size()));
  journal_.write(record);
}

void Catalog::delete_topic(const Topic& topic) {
  record::Record record;
  record.mutable_topic_deleted()->set_name(topic.name);
  journal_.write(record);
}

void Catalog::delete_group(const Group& group) {
  record::Record record;
  record.mutable_group_deleted()->set_id(raw(group.id));
  journal_.write(record);
}

const Topic& Catalog::existing_topic(std::string_view name) const {
  refuse_half_topic(name);
  if (const Topic* topic = state_.topics().find(name)) return *topic;
  throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("there is no topic {}", wire::in_quotes(name)));
}

const Group& Catalog::existing_group(std::string_view name) const {
  if (const Group* group = state_.groups().find(name)) return *group;
  throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("there is no group {}", wire::in_quotes(name)));
}

const Topic& Catalog::topic_to_send_to(std::string_view name) {
  const Topic* topic = state_.topics().find(name);
  if (topic != nullptr && !topic->holds_dead_letters()) return *topic;
  check_writable(name);
  require_room_for_topic();
  return add_topic(name, kDefaultQueues);
}

const Topic& Catalog::topic_to_read(std::string_view name) {
  if (!name.starts_with(kDeadLetterPrefix)) return topic_to_send_to(name);
  if (const Topic* topic = state_.topics().find(name)) return *topic;
  refuse_if(wire::check_name("group", name.substr(kDeadLetterPrefix.size())));
  require_room_for_topic();
  return topic_for_stored_message(name);
}

const Topic& Catalog::topic_for_stored_message(std::string_view name) {
  if (const Topic* topic = state_.topics().find(name)) return *topic;
  return add_topic(name, name.starts_with(kDeadLetterPrefix) ? 1 : kDefaultQueues);
}

const Group& Catalog::group_to_use(const std::string& name) {
  if (const Group* group = state_.groups().find(name)) return *group;
  refuse_if(wire::check_name("group", name));
  return add_group(name, default_settings());
}

const Group& Catalog::group_to_join(const wire::Subscribe& request) {
  const Group& named = group_to_use(request.group());
  if (!request.broadcast()) return named;
  const std::string name = fmt::format("{}{}{:016x}", named.name, kBroadcastSeparator, request.consumer());
  const Group* own = state_.groups().find(name);
  return own != nullptr ? *own : add_group(name, named.settings, named.name);
}

void Catalog::require_usable(const record::Terms& filter) const {
  for (const std::string& selector : filter.selectors()) std::ignore = parse_selector(selector);
  if (!filter.selectors().empty()) require_feature(state_.members(), Feature::selectors, "SQL92 filters");
}

void Catalog::subscribe(const Group& group, const Topic& topic, const record::Terms& terms, Time start) {
  record::Record record;
  auto& subscribed = *record.mutable_subscribed();
  subscribed.set_group_id(raw(group.id));
  subscribed.set_topic_id(raw(topic.id()));
  *subscribed.mutable_terms() = terms;

  if (const Progress* progress = group.progress_in(topic.id())) {
    if (terms.dedup_window_ms() == 0 || terms.dedup_window_ms() == progress->terms.dedup_window_ms()) return;
    subscribed.mutable_terms()->set_filter_changed_at(progress->terms.filter_changed_at());
  } else {
    require_room("subscriptions", state_.groups().subscriptions(), kMaxSubscriptions);
    for (const Address address : time_index_.first_from(topic, start)) {
      if (offset_of(address) > 0) subscribed.add_skip_to(raw(address));
    }
  }
  journal_.write(record);
}

void Catalog::set_filter(const Group& group, const Topic& topic, const record::Terms& filter, Time now) {
  record::Record record;
  auto& subscribed = *record.mutable_subscribed();
  subscribed.set_group_id(raw(group.id));
  subscribed.set_topic_id(raw(topic.id()));
  auto& terms = *subscribed.mutable_terms() = group.progress.at(topic.id()).terms;
  *terms.mutable_tags() = filter.tags();
  *terms.mutable_selectors() = filter.selectors();
  terms.set_filter_changed_at(unix_ms(now));
  terms.set_filters_differ(filter.filters_differ());
  journal_.write(record);
}

void Catalog::require_room_for_topic() const {
  require_room("topics", state_.topics().all().size(), kMaxTopics);
  require_room_for_queues();
}

void Catalog::require_room_for_queues() const {
  // The queue numbers above this limit are reserved for topic_for_stored_message().
  require_room("queues ever created", raw(state_.topics().next_queue_number()), 2'000'000);
}

void Catalog::number_queues(record::Topic& topic, std::uint32_t queues) const {
  const std::uint32_t first = raw(state_.topics().next_queue_number());
  require_room("queues ever created", first + queues, kQueueNumberLimit);
  for (std::uint32_t queue = 0; queue < queues; ++queue) topic.add_queues()->set_number(first + queue);
}

const Topic& Catalog::add_topic(std::string_view name, std::uint32_t queues) {
  record::Record record;
  record.mutable_topic_created()->set_name(std::string(name));
  number_queues(*record.mutable_topic_created(), queues);
  journal_.write(record);
  return existing_topic(name);
}

const Group& Catalog::add_group(const std::string& name, const wire::GroupSettings& settings,
                                const std::string& broadcast_of) {
  require_room("groups", state_.groups().all().size(), kMaxGroups);
  record::Record record;
  auto& group = *record.mutable_group_created();
  *group.mutable_settings() = settings;
  group.set_broadcast_of(broadcast_of);
  group.set_id(journal_.next_id());
  group.set_name(name);
  journal_.write(record);
  return existing_group(name);
}

}  // namespace halfmq::broker
