#include "broker/core/admin/group_admin.hpp"

#include <fmt/format.h>

#include "broker/core/common/group_settings.hpp"

namespace halfmq::broker {
namespace {

// How many of the queue's messages a seek to `target` settles or reopens.
std::uint64_t moved_by(const wire::Seek& seek, const Progress& progress, const Queue& queue, Address target) {
  if (seek.rewind()) return progress.topic->kept(target, queue.end()) - progress.backlog(target, queue.end());
  return progress.backlog(queue.begin(), target);
}

std::uint64_t backlog_of(const Group& group) {
  std::uint64_t backlog = 0;
  for (const auto& [topic, progress] : group.progress) backlog += progress.backlog();
  return backlog;
}

}  // namespace

void GroupAdmin::update(const wire::ConfigureGroup& request) {
  const Group& group = catalog_.existing_group(request.name());
  configure(group, request.settings());
  const std::string prefix = group.name + kBroadcastSeparator;
  const auto& all = state_.groups().all();
  for (auto own = all.lower_bound(prefix); own != all.end() && own->first.starts_with(prefix); ++own) {
    if (own->second.broadcast_of == group.name) configure(own->second, request.settings());
  }
}

void GroupAdmin::configure(const Group& group, const wire::GroupSettings& asked) {
  record::Record record;
  auto& configured = *record.mutable_group_configured();
  configured.set_id(raw(group.id));
  *configured.mutable_settings() = merged(group.settings, asked);
  if (configured.settings().queue_order() != group.settings.queue_order()) {
    dispatcher_.evict(group, nullptr, fmt::format("group {} has changed its order", group.name));
  }
  journal_.write(record);
}

GroupAdmin::Plan GroupAdmin::plan(const wire::Seek& request) {
  const Group& group = catalog_.existing_group(request.group());
  if (group.progress.empty())
    throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("group {} has not read any topic", group.name));
  Plan planned{.only = request.topic().empty() ? nullptr : &topic_of(group, request.topic())};
  for (const auto& [id, progress] : group.progress) {
    const Topic& topic = state_.topics().at(id);
    if (planned.only != nullptr && planned.only != &topic) continue;
    const auto targets = time_index_.first_from(topic, time_at(request.time()));
    if (request.rewind() && !request.force()) refuse_past_dedup_window(topic, progress, targets);
    for (std::size_t queue = 0; queue < targets.size(); ++queue) {
      planned.targets.push_back(targets[queue]);
      planned.messages += moved_by(request, progress, topic.queues[queue], targets[queue]);
    }
  }
  return planned;
}

wire::Moved GroupAdmin::count_seek(wire::Seek request) {
  request.set_time(std::min(request.time(), unix_ms(host_.wall_time())));
  wire::Moved moved;
  moved.set_messages(plan(request).messages);
  moved.set_time(request.time());
  return moved;
}

std::uint64_t GroupAdmin::seek(const wire::Seek& request) {
  const Plan planned = plan(request);
  const Group& group = catalog_.existing_group(request.group());
  record::Record record;
  auto& sought = *record.mutable_sought();
  for (const Address target : planned.targets) sought.add_addresses(raw(target));
  sought.set_group_id(raw(group.id));
  sought.set_keeps_aside(request.keep_aside());
  if (request.rewind()) sought.set_new_group_id(journal_.next_id());

  dispatcher_.evict(group, request.rewind() ? nullptr : planned.only,
                    fmt::format("group {} has been moved", group.name));
  const std::uint64_t before = backlog_of(group);
  journal_.write(record);
  return request.rewind() ? backlog_of(group) - before : before - backlog_of(group);
}

void GroupAdmin::set_offset(const Group& group, const Progress& progress, const Queue& queue, Address offset) {
  dispatcher_.require_kind(group, Dispatcher::Kind::puller);
  if (offset > queue.end())
    throw Refusal(wire::Refusal::INVALID, fmt::format("the offset is past the queue's end, which is {}", queue.size));
  const Address current = progress.first_open(queue.begin());
  if (offset == current) return;
  record::Record record;
  auto& sought = *record.mutable_sought();
  sought.set_group_id(raw(group.id));
  sought.add_addresses(raw(offset));
  sought.set_keeps_aside(true);
  if (offset < current) sought.set_new_group_id(journal_.next_id());
  journal_.write(record);
}

void GroupAdmin::refuse_past_dedup_window(const Topic& topic, const Progress& progress,
                                          const std::vector<Address>& targets) {
  const Duration window =
      progress.terms.dedup_window_ms() > 0 ? millis(progress.terms.dedup_window_ms()) : kDefaultDedupWindow;
  for (std::size_t queue = 0; queue < targets.size(); ++queue) {
    const Address end = topic.queues[queue].end();
    const Address oldest = progress.settled.first_present_from(topic.gone.first_absent_from(targets[queue]), end);
    if (oldest == end || loaded(time_index_.visible_at(oldest)) > host_.wall_time() - window) continue;
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("this goes back past the dedup window of {:g} hours in topic {}, so messages could take "
                              "effect twice; use --force if that is meant",
                              std::chrono::duration<double, std::ratio<3600>>(window).count(), topic.name));
  }
}

void GroupAdmin::set_filter(const wire::SetFilter& request) {
  refuse_if(wire::check_filter(request.source()));
  const record::Terms filter = filter_of(request.source());
  catalog_.require_usable(filter);
  const Group& group = catalog_.existing_group(request.group());
  const Topic& topic = topic_of(group, request.source().topic());
  if (is_same_filter(filter, group.progress.at(topic.id()).terms)) return;
  if (dispatcher_.consumers(group, topic.id()) > 0 && dispatcher_.kind_in(group) != Dispatcher::Kind::member) {
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("group {} has RocketMQ consumers, which bring their own filter", group.name));
  }
  dispatcher_.evict(group, &topic, fmt::format("group {} has changed its filter", group.name));
  catalog_.set_filter(group, topic, filter, host_.wall_time());
}

void GroupAdmin::leave_topic(const wire::GroupAndTopic& request) {
  const Group& group = catalog_.existing_group(request.group());
  const Topic& topic = topic_of(group, request.topic());
  if (dispatcher_.consumers(group, topic.id()) > 0) {
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("group {} has consumers of topic {}; stop them first", group.name, topic.name));
  }
  record::Record record;
  record.mutable_topic_left()->set_group_id(raw(group.id));
  record.mutable_topic_left()->set_topic_id(raw(topic.id()));
  journal_.write(record);
}

const Topic& GroupAdmin::topic_of(const Group& group, std::string_view name) const {
  const Topic& topic = catalog_.existing_topic(name);
  if (group.progress.contains(topic.id())) return topic;
  throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("group {} does not read topic {}", group.name, topic.name));
}

}  // namespace halfmq::broker
