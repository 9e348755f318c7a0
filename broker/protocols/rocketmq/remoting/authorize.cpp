#include "broker/protocols/rocketmq/remoting/authorize.hpp"

#include "broker/protocols/rocketmq/codec/bodies.hpp"
#include "broker/protocols/rocketmq/codec/properties.hpp"
#include "broker/protocols/rocketmq/codec/queues.hpp"
#include "broker/protocols/rocketmq/remoting/lookup.hpp"

namespace halfmq::broker::rocketmq {
namespace {

using enum Resource;
using enum Right;

void to_read(const Caller& caller, const State& state, const std::string& reader, const std::string& name) {
  caller.require(consume, group, reader);
  if (name != retry_topic_of(reader)) return caller.require(consume, topic, name);
  // It brings messages of every topic that the group reads.
  if (const Group* found = state.groups().find(reader)) {
    for (const auto& [id, progress] : found->progress) caller.require(consume, topic, state.topics().at(id).name);
  }
}

void to_read_at(const Caller& caller, const Core& core, std::int64_t offset) {
  const Address address{static_cast<std::uint64_t>(offset)};
  if (const Topic* owner = core.state().topics().owner_of(address)) return caller.require(consume, topic, owner->name);
  if (const auto id = hidden_at(core, address)) caller.require(consume, core.state(), *id);
}

void to_send(const Caller& caller, const State& state, const Fields& fields) {
  const std::string& name = fields.text("topic");
  if (!is_retry_topic(name)) return caller.require(send, topic, name);
  // This has the message that it names delivered to the group.
  caller.require(consume, group, name.substr(kRetryPrefix.size()));
  Properties properties = parse_properties(fields.text_or_empty("properties"));
  if (const auto id = MessageId::parse(properties[std::string(property::kId)])) caller.require(consume, state, *id);
  const std::string& source = properties[std::string(property::kOriginalTopic)];
  if (source.starts_with(kDeadLetterPrefix)) caller.require(consume, topic, source);
}

}  // namespace

void authorize(const Caller& caller, const Core& core, const Request& request) {
  if (caller.is_unrestricted()) return;
  const State& state = core.state();
  const Fields& fields = request.fields;
  switch (request.code) {
    case Code::send:
    case Code::send_with_short_names:
    case Code::send_batch:
      return to_send(caller, state, fields);  // A half's group is checked once it has been read.
    case Code::end_transaction:
      return caller.require(send, group, fields.text("producerGroup"));

    case Code::pull:
    case Code::lite_pull:
    case Code::read_offset:
    case Code::store_offset:
      return to_read(caller, state, fields.text("consumerGroup"), fields.text("topic"));
    case Code::list_members:
      return caller.require(consume, group, fields.text("consumerGroup"));
    case Code::lock_queues:
    case Code::unlock_queues:
      return caller.require(consume, group, read_lock_request(request.body).group);
    case Code::send_back:
      caller.require(consume, group, fields.text("group"));
      return to_read_at(caller, core, fields.number("offset"));
    case Code::find_by_address:
      return to_read_at(caller, core, fields.number("offset"));
    case Code::find_by_key:
      return caller.require(consume, topic, fields.text("topic"));

    case Code::min_offset:
    case Code::max_offset:
    case Code::offset_at_time:
    case Code::topic_status:
      if (!is_retry_topic(fields.text("topic"))) caller.require(look, topic, fields.text("topic"));
      return;
    case Code::group_progress:
    case Code::show_members:
      return caller.require(look, group, fields.text("consumerGroup"));
    case Code::list_topics:
    case Code::list_readers:
      return caller.require_monitor();
    case Code::update_topic:
    case Code::delete_topic:
      return caller.require(admin, topic, fields.text("topic"));
    case Code::update_group:
      return caller.require(admin, group, read_group_settings(request.body).name());
    case Code::delete_group:
      return caller.require(admin, group, fields.text("groupName"));
    case Code::reset_offsets:
      caller.require(consume, topic, fields.text("topic"));
      return caller.require(admin, group, fields.text("group"));

    // These concern the caller's own connection, say where the broker is, or do nothing.
    case Code::heartbeat:  // See drop_forbidden().
    case Code::route:
    case Code::cluster:
    case Code::runtime_info:
    case Code::unregister:
    case Code::check_filter:
    case Code::topic_config:
    case Code::delete_route:
    case Code::delete_setting:
      return;
    default:
      return caller.require_admin("make that request");
  }
}

void drop_forbidden(const Caller& caller, Heartbeat& heartbeat) {
  std::erase_if(heartbeat.producer_groups, [&](const auto& name) { return !caller.may(send, group, name); });
  std::erase_if(heartbeat.roles, [&](const auto& role) { return !caller.may(consume, group, role.first); });
  for (auto& role : heartbeat.roles) {
    std::erase_if(role.second.topics, [&](const auto& source) {
      return source.first != retry_topic_of(role.first) && !caller.may(consume, topic, source.first);
    });
  }
}

}  // namespace halfmq::broker::rocketmq
