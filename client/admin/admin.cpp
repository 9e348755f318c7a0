#include "halfmq/admin.hpp"

#include <array>

#include "client/connection/channel.hpp"
#include "client/connection/convert.hpp"

namespace halfmq {
namespace {

using client::CallKind;
using client::Channel;
using client::from_wire;

Trouble from_wire(wire::Trouble trouble) { return static_cast<Trouble>(std::min(trouble, wire::Trouble_MAX)); }

TopicInfo from_wire(const wire::Topics::Topic& topic) {
  TopicInfo info{topic.name(),
                 {topic.queue_sizes().begin(), topic.queue_sizes().end()},
                 topic.has_open_transactions() ? std::optional(topic.open_transactions()) : std::nullopt,
                 topic.pending(),
                 topic.gone(),
                 topic.bytes(),
                 {std::chrono::milliseconds(topic.limits().max_age_ms()), topic.limits().max_bytes()},
                 topic.stored_rate(),
                 topic.worst_backlog(),
                 client::timestamp_if_set(topic.oldest_at()),
                 from_wire(topic.trouble())};
  for (const auto& reader : topic.readers()) {
    for (const auto& of : reader.subscriptions())
      info.readers.push_back(
          {reader.name(), of.backlog(), client::timestamp_if_set(of.oldest_at()), from_wire(of.trouble())});
  }
  return info;
}

GroupInfo::Member from_wire(const wire::Groups::Member& member) {
  GroupInfo::Member info{member.name(),
                         member.address(),
                         member.user(),
                         member.has_holds() ? std::optional(member.holds()) : std::nullopt,
                         {}};
  for (const auto& held : member.oldest())
    info.oldest.push_back({from_wire(held.id()), held.topic(), client::timestamp(held.since())});
  return info;
}

GroupInfo from_wire(const wire::Groups::Group& group) {
  using std::chrono::milliseconds;
  const auto& settings = group.settings();
  const auto& retry = settings.retry();
  GroupInfo info{
      .name = group.name(),
      .settings = {{retry.max_attempts(), milliseconds(retry.first_delay_ms()), milliseconds(retry.max_delay_ms())},
                   settings.queue_order() ? Order::by_queue : Order::by_key,
                   settings.dead_letter_blocks(),
                   settings.paused()},
      .dead_letter_topic = group.dead_letter_topic(),
      .dead_letters = group.dead_letters(),
      .trouble = from_wire(group.trouble())};
  for (const auto& member : group.members()) info.members.push_back(from_wire(member));
  for (const auto& of : group.subscriptions()) {
    info.subscriptions.push_back({of.topic(),
                                  of.backlog(),
                                  of.in_flight(),
                                  of.retrying(),
                                  of.blocking(),
                                  of.consumers(),
                                  {of.tags().begin(), of.tags().end()},
                                  of.filters_differ(),
                                  {of.selectors().begin(), of.selectors().end()},
                                  client::timestamp_if_set(of.oldest_at()),
                                  of.delivered_rate(),
                                  of.failed_rate(),
                                  from_wire(of.trouble()),
                                  {of.queue_backlogs().begin(), of.queue_backlogs().end()}});
  }
  return info;
}

void to_wire(const std::string& name, const GroupSettings& settings, wire::ConfigureGroup& request) {
  request.set_name(name);
  auto& out = *request.mutable_settings();
  client::to_wire(settings.retry, *out.mutable_retry());
  if (settings.order) out.set_queue_order(settings.order == Order::by_queue);
  if (settings.dead_letter_blocks) out.set_dead_letter_blocks(*settings.dead_letter_blocks);
  if (settings.paused) out.set_paused(*settings.paused);
}

wire::Seek seek_request(const std::string& group, Timestamp to, const SeekOptions& options, bool rewind) {
  wire::Seek asked;
  asked.set_group(group);
  asked.set_topic(options.topic);
  asked.set_time(to.time_since_epoch().count());
  asked.set_rewind(rewind);
  asked.set_force(options.force);
  return asked;
}

Result<std::uint64_t> seek(Channel& channel, wire::Seek asked) {
  wire::Request request;
  *request.mutable_seek() = std::move(asked);
  const auto response = channel.call(request, {.kind = CallKind::once});
  if (!response) return response.error();
  return response->moved().messages();
}

Result<SeekPlan> plan_seek(Channel& channel, wire::Seek asked) {
  wire::Request request;
  *request.mutable_count_seek() = std::move(asked);
  const auto response = channel.call(request, {.kind = CallKind::query});
  if (!response) return response.error();
  return SeekPlan{response->moved().messages(), client::timestamp(response->moved().time())};
}

// `page_of` is the accessor of the response's list.
template <class Info, class PageOf>
Result<Info> show(Channel& channel, wire::Request& request, PageOf page_of) {
  const auto response = channel.call(request, {.kind = CallKind::query});
  if (!response) return response.error();
  return from_wire(std::invoke(page_of, response.value()).items().at(0));
}

// `continue_after` points the request past an item.
template <class Info, class PageOf, class ContinueAfter>
Result<std::vector<Info>> list(Channel& channel, PageOf page_of, ContinueAfter continue_after) {
  std::vector<Info> all;
  while (true) {
    wire::Request request;
    continue_after(all.empty() ? Info{} : all.back(), request);
    const auto response = channel.call(request, {.kind = CallKind::query});
    if (!response) return response.error();
    const auto& items = std::invoke(page_of, response.value()).items();
    if (items.empty()) return all;
    for (const auto& item : items) all.push_back(from_wire(item));
  }
}

}  // namespace

std::string_view to_string(Trouble trouble) {
  constexpr std::array kNames{"none",         "paused",       "retrying", "behind",
                              "no_consumers", "dead_letters", "blocked",  "stalled"};
  return kNames.at(static_cast<std::size_t>(trouble));
}

Result<Admin> Admin::connect(ConnectionOptions options) {
  auto channel = client::owned_by_this_process(std::make_unique<Channel>(std::move(options), Channel::Events{}));
  if (const Status status = channel->open(); !status) return status.error();
  return Admin(std::move(channel));
}

ClientStatus Admin::status() const { return channel_->status(); }

Status Admin::create_topic(const std::string& name, std::uint32_t queues) {
  wire::Request request;
  request.mutable_create_topic()->set_name(name);
  request.mutable_create_topic()->set_queues(queues);
  return Status(channel_->call(request, {}));
}

Status Admin::widen_topic(const std::string& name, std::uint32_t queues) {
  wire::Request request;
  request.mutable_widen_topic()->set_name(name);
  request.mutable_widen_topic()->set_queues(queues);
  return Status(channel_->call(request, {}));
}

Status Admin::change_limits(const std::string& name, const LimitChanges& changes) {
  wire::Request request;
  auto& asked = *request.mutable_limit_topic();
  asked.set_name(name);
  asked.set_keeps_age(!changes.max_age);
  asked.set_keeps_bytes(!changes.max_bytes);
  if (changes.max_age) asked.mutable_limits()->set_max_age_ms(client::to_wire(*changes.max_age));
  if (changes.max_bytes) asked.mutable_limits()->set_max_bytes(*changes.max_bytes);
  return Status(channel_->call(request, {}));
}

Status Admin::create_group(const std::string& name, const GroupSettings& settings) {
  wire::Request request;
  to_wire(name, settings, *request.mutable_create_group());
  return Status(channel_->call(request, {}));
}

Status Admin::update_group(const std::string& name, const GroupSettings& settings) {
  wire::Request request;
  to_wire(name, settings, *request.mutable_update_group());
  return Status(channel_->call(request, {.kind = CallKind::once}));
}

Result<std::uint64_t> Admin::skip(const std::string& group, Timestamp to, const SeekOptions& options) {
  return seek(*channel_, seek_request(group, to, options, false));
}

Result<std::uint64_t> Admin::rewind(const std::string& group, Timestamp to, const SeekOptions& options) {
  return seek(*channel_, seek_request(group, to, options, true));
}

Result<SeekPlan> Admin::plan_skip(const std::string& group, Timestamp to, const SeekOptions& options) {
  return plan_seek(*channel_, seek_request(group, to, options, false));
}

Result<SeekPlan> Admin::plan_rewind(const std::string& group, Timestamp to, const SeekOptions& options) {
  return plan_seek(*channel_, seek_request(group, to, options, true));
}

Status Admin::set_filter(const std::string& group, const std::string& topic, const std::vector<std::string>& tags) {
  wire::Request request;
  request.mutable_set_filter()->set_group(group);
  auto& source = *request.mutable_set_filter()->mutable_source();
  source.set_topic(topic);
  source.mutable_tags()->Add(tags.begin(), tags.end());
  return Status(channel_->call(request, {.kind = CallKind::once}));
}

Status Admin::set_selector(const std::string& group, const std::string& topic, const std::string& condition) {
  wire::Request request;
  request.mutable_set_filter()->set_group(group);
  request.mutable_set_filter()->mutable_source()->set_topic(topic);
  request.mutable_set_filter()->mutable_source()->set_selector(condition);
  return Status(channel_->call(request, {.kind = CallKind::once}));
}

Status Admin::leave_topic(const std::string& group, const std::string& topic) {
  wire::Request request;
  request.mutable_leave_topic()->set_group(group);
  request.mutable_leave_topic()->set_topic(topic);
  return Status(channel_->call(request, {.kind = CallKind::once}));
}

Status Admin::delete_topic(const std::string& name) {
  wire::Request request;
  request.mutable_delete_topic()->set_name(name);
  return Status(channel_->call(request, {.kind = CallKind::once}));
}

Status Admin::delete_group(const std::string& name) {
  wire::Request request;
  request.mutable_delete_group()->set_name(name);
  return Status(channel_->call(request, {.kind = CallKind::once}));
}

Result<TopicInfo> Admin::topic(const std::string& name) {
  wire::Request request;
  request.mutable_show_topic()->set_name(name);
  return show<TopicInfo>(*channel_, request, &wire::Response::topics);
}

Result<std::vector<TopicInfo>> Admin::topics() {
  return list<TopicInfo>(*channel_, &wire::Response::topics,
                         [](const auto& last, auto& request) { request.mutable_list_topics()->set_name(last.name); });
}

Result<GroupInfo> Admin::group(const std::string& name) {
  wire::Request request;
  request.mutable_show_group()->set_name(name);
  return show<GroupInfo>(*channel_, request, &wire::Response::groups);
}

Result<std::vector<GroupInfo>> Admin::groups() {
  return list<GroupInfo>(*channel_, &wire::Response::groups,
                         [](const auto& last, auto& request) { request.mutable_list_groups()->set_name(last.name); });
}

Result<TransactionInfo> Admin::transaction(const TransactionId& id) {
  wire::Request request;
  client::to_wire(id, *request.mutable_show_transaction());
  return show<TransactionInfo>(*channel_, request, &wire::Response::transactions);
}

Result<std::vector<TransactionInfo>> Admin::open_transactions() {
  return list<TransactionInfo>(*channel_, &wire::Response::transactions, [](const auto& last, auto& request) {
    client::to_wire(last.id, *request.mutable_list_open_transactions());
  });
}

Status Admin::commit(const TransactionId& id) {
  auto request = client::verdict_request(id, wire::COMMITTED, wire::OPERATOR);
  return Status(channel_->call(request, {}));
}

Status Admin::roll_back(const TransactionId& id) {
  auto request = client::verdict_request(id, wire::ROLLED_BACK, wire::OPERATOR);
  return Status(channel_->call(request, {}));
}

}  // namespace halfmq
