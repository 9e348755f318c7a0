#include "broker/rocketmq/needs.hpp"

#include "broker/rocketmq/bodies.hpp"
#include "broker/rocketmq/lookup.hpp"
#include "broker/rocketmq/properties.hpp"
#include "broker/rocketmq/queues.hpp"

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
  if (const auto id = wire::parse_id(properties[std::string(property::kId)]))
    caller.require(consume, state, {{InstanceId{id->instance}, id->sequence}, id->index.value_or(0)});
}

}  // namespace

void check_signature(Caller& caller, const Request& request) {
  if (!caller.has_users()) return caller.require_fit_transport();
  // Java's binary header can have a field twice. Two values would let one be signed and the other be used.
  std::map<std::string_view, std::string_view> sorted;
  for (const auto& [name, value] : request.fields.all) {
    if (sorted.emplace(name, value).first->second != value)
      throw Rejection(Status::no_permission, "a field has two values");
  }
  // Go leaves the token out.
  std::vector<std::string> texts(sorted.contains("SecurityToken") ? 2 : 1);
  for (const auto& [name, value] : sorted) {
    if (name != "Signature") texts.front() += value;
    if (name != "Signature" && name != "SecurityToken" && texts.size() > 1) texts.back() += value;
  }
  for (std::string& text : texts) text += request.body;
  caller.sign_in(sorted["AccessKey"], sorted["Signature"], texts);
}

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

std::string deed_of(const Request& request) {
  const auto quoted = [&](std::string_view field) { return wire::in_quotes(request.fields.text_or_empty(field)); };
  switch (request.code) {
    case Code::update_topic:
      return "created or widened topic " + quoted("topic");
    case Code::delete_topic:
      return "deleted topic " + quoted("topic");
    case Code::update_group:
      return "changed the settings of group " + wire::in_quotes(read_group_settings(request.body).name());
    case Code::delete_group:
      return "deleted group " + quoted("groupName");
    case Code::reset_offsets:
      return "reset the offsets of group " + quoted("group") + " in topic " + quoted("topic");
    default:
      return "";
  }
}

}  // namespace halfmq::broker::rocketmq
