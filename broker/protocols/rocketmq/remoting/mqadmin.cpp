#include "broker/protocols/rocketmq/remoting/mqadmin.hpp"

#include <fmt/format.h>

#include <boost/json.hpp>

#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

namespace json = boost::json;

json::object connection_of(const Presence& client) {
  return {{"clientId", client.id},
          {"clientAddr", client.address},
          {"language", client.language},
          {"version", client.version}};
}

}  // namespace

void update_topic(AdminFace& core, const Fields& fields) {
  const std::int64_t queues = fields.number("writeQueueNums");
  if (queues != fields.number("readQueueNums") || queues < 1 || fields.number("perm", kReadAndWrite) != kReadAndWrite) {
    throw RemotingError(Status::error,
                        "a HalfMQ topic is readable and writable (perm 6), with as many queues for both");
  }
  wire::CreateTopic create;
  create.set_name(fields.text("topic"));
  create.set_queues(static_cast<std::uint32_t>(std::min<std::int64_t>(queues, UINT32_MAX)));
  const Topic* topic = core.state.topics().find(create.name());
  topic == nullptr ? core.catalog.create_topic(create) : core.catalog.widen_topic(*topic, create.queues());
}

Response show_members(const Members& members, const std::string& group) {
  const auto* found = members.of(group);
  if (found == nullptr)
    throw RemotingError(Status::group_offline,
                        fmt::format("group {} has no RocketMQ consumers", wire::in_quotes(group)));
  json::array connections;
  for (const auto& member : *found) connections.push_back(connection_of(*member.presence));
  const Role& role = found->back().role;
  json::object topics;
  for (const auto& [topic, subscription] : role.topics)
    topics[topic] = {{"topic", topic},
                     {"subString", wire::utf8_or_printable(subscription.expression)},
                     {"expressionType", subscription.by_tag ? "TAG" : "SQL92"}};
  return with_body({{"connectionSet", connections},
                    {"subscriptionTable", topics},
                    {"consumeType", role.style},
                    {"messageModel", role.model},
                    {"consumeFromWhere", role.start}});
}

Response show_producers(const Clients& clients, const std::string& group) {
  json::array connections;
  for (const auto& [address, client] : clients.all()) {
    if (std::ranges::count(client->checkers->groups(), group) > 0) connections.push_back(connection_of(*client));
  }
  if (connections.empty())
    throw RemotingError(Status::error, fmt::format("group {} has no RocketMQ producers", wire::in_quotes(group)));
  return with_body({{"connectionSet", connections}});
}

Response all_producers(const Clients& clients) {
  json::object groups;
  for (const auto& [address, client] : clients.all()) {
    json::object producer = connection_of(*client);
    producer["remoteIP"] = client->address;
    producer["lastUpdateTimestamp"] = unix_ms(client->heard_at);
    for (const std::string& group : client->checkers->groups())
      groups.emplace(group, json::array()).first->value().as_array().push_back(producer);
  }
  return with_body({{"data", groups}});
}

Response list_groups_topics(const AdminFace& core, const std::string& group) {
  json::array names;
  for (const auto& [id, progress] : core.catalog.existing_group(group).progress)
    names.emplace_back(progress.topic->name);
  return with_body({{"topicList", names}});
}

void clone_offsets(AdminFace& core, Offsets& offsets, const Fields& fields) {
  const Group& source = core.catalog.existing_group(fields.text("srcGroup"));
  const Group& copy = core.catalog.group_to_use(fields.text("destGroup"));
  const std::string only = fields.text_or_empty("topic");
  for (const auto& [id, progress] : source.progress) {
    if (!only.empty() && only != progress.topic->name) continue;
    const Progress& copied = offsets.follow(copy, *progress.topic, nullptr);
    for (const Queue& queue : progress.topic->queues)
      core.group_admin.set_offset(copy, copied, queue, progress.first_open(queue.begin()));
  }
}

Response list_readers(const State& state, const std::string& name) {
  const Topic* topic = state.topics().find(name);
  const Group* owner = is_retry_topic(name) ? state.groups().find(name.substr(kRetryPrefix.size())) : nullptr;
  json::array names;
  if (owner != nullptr) names.emplace_back(owner->name);
  if (topic != nullptr) {
    for (const Group* reader : state.groups().readers_of(topic->id())) names.emplace_back(reader->name);
  }
  return with_body({{"groupList", names}});
}

Response reset_offsets(AdminFace& core, Offsets& offsets, const Members& members, const Fields& fields) {
  if (fields.number("queueId", -1) >= 0) throw RemotingError(Status::error, "HalfMQ resets a whole topic, to a time");
  const auto* online = members.of(fields.text("group"));
  if (online != nullptr && online->back().role.broadcasts())
    throw RemotingError(Status::error, "broadcast consumers keep their own offsets");
  const Topic& topic = topic_named(core.state.topics(), fields.text("topic"));
  const Group& group = core.catalog.existing_group(fields.text("group"));
  const std::int64_t asked = fields.number("timestamp");
  const Time time = asked == -1 ? kNever : time_at(asked);
  std::ignore = core.time_index.first_from(topic, time);  // So that neither move has to wait for a page.
  const Progress& progress = offsets.follow(group, topic, nullptr);

  // Unless it is forced, a reset only goes back.
  wire::Seek seek;
  seek.set_group(group.name);
  seek.set_topic(topic.name);
  seek.set_time(unix_ms(time));
  seek.set_force(fields.is_true("isForce"));
  seek.set_keep_aside(true);  // To mqadmin, set-aside messages are in the retry topic, which it is not resetting.
  if (seek.force()) core.group_admin.seek(seek);
  seek.set_rewind(true);
  core.group_admin.seek(seek);

  QueueTable table;
  for (std::size_t index = 0; const Queue& queue : topic.queues) {
    table.add(topic.name, index++, json::value(offset_of(progress.first_open(queue.begin()))));
  }
  return table.response();
}

}  // namespace halfmq::broker::rocketmq
