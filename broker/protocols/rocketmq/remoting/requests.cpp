#include "broker/protocols/rocketmq/remoting/requests.hpp"

#include "broker/protocols/rocketmq/codec/queues.hpp"
#include "broker/protocols/rocketmq/remoting/lookup.hpp"
#include "broker/protocols/rocketmq/remoting/mqadmin.hpp"
#include "broker/protocols/rocketmq/remoting/name_server.hpp"
#include "broker/protocols/rocketmq/remoting/rights.hpp"
#include "broker/protocols/rocketmq/remoting/send_back.hpp"

namespace halfmq::broker::rocketmq {
namespace {

using enum Resource;
using enum Right;

constexpr auto kLeftGroup = "the consumer has left its group";

std::string quoted(const Fields& fields, std::string_view name) { return wire::in_quotes(fields.text_or_empty(name)); }

Response take_send(ProduceFace& core, Gateway& gateway, Call& call) {
  const Fields& fields = call.request.fields;
  const std::string& name = fields.text("topic");
  Client& client = call.client;
  if (is_retry_topic(name)) {
    require_right_to_resend(call.caller, core.state, fields);
    return receipt(client.replies.broker(), {send_back_by_copy(core.state, client.consuming, fields)}, 0);
  }
  call.caller.require(send, topic, name);
  Incoming incoming = read_send(call.request, client.address);
  if (incoming.is_half) {
    call.caller.require(send, group, incoming.group);
    incoming.preparer = client.checkers.add(incoming.group);  // Its first heartbeat may be half a minute away.
  }
  if (core.space.is_short() && gateway.members.may_be_handling(client.id, name, core.state.groups()))
    incoming.work = Work::finishes;
  return gateway.send_handler.send(call.request, std::move(incoming), client.replies.broker());
}

void take_heartbeat(Call& call) {
  Client& client = call.client;
  Heartbeat heartbeat = read_heartbeat(call.request.body);
  drop_forbidden(call.caller, heartbeat);
  client.id = heartbeat.client.substr(0, wire::kKiB);
  client.checkers.keep_only(heartbeat.producer_groups);
  for (const std::string& left : client.consuming.take_roles(heartbeat, call.request, client.address))
    client.pulls.dismiss(&left, kLeftGroup);
  Caller::Roles& roles = call.caller.roles = {};
  for (const auto& [name, role] : heartbeat.roles) roles.consumes.insert(name);
  for (const auto& name : heartbeat.producer_groups) {
    if (roles.produces.size() < Checkers::kMaxGroups && !wire::check_name("group", name)) roles.produces.insert(name);
  }
}

void unregister(Client& client, const Fields& fields) {
  client.checkers.remove(fields.text_or_empty("producerGroup"));
  const std::string left = fields.text_or_empty("consumerGroup");
  client.consuming.leave(left);
  client.pulls.dismiss(&left, kLeftGroup);
}

void require_right_to_look(const Caller& caller, const Fields& fields) {
  if (!is_retry_topic(fields.text("topic"))) caller.require(look, topic, fields.text("topic"));
}

Response serve_tool(Core& core, const Members& members, Call& call) {
  const Fields& fields = call.request.fields;
  const Caller& caller = call.caller;
  AdminFace& operating = core.admin();
  switch (call.request.code) {
    case Code::list_topics:
      caller.require_monitor();
      return list_topics(core.state());
    case Code::update_topic:
      caller.require(admin, topic, fields.text("topic"));
      update_topic(operating, fields);
      call.audit_line = "created or widened topic " + quoted(fields, "topic");
      return {};
    case Code::delete_topic:
      caller.require(admin, topic, fields.text("topic"));
      if (core.state().topics().find(fields.text("topic")) == nullptr) return {};
      operating.admin.delete_topic(fields.text("topic"));
      call.audit_line = "deleted topic " + quoted(fields, "topic");
      return {};
    case Code::topic_status:
      require_right_to_look(caller, fields);
      return topic_status(operating, fields);
    case Code::list_readers:
      caller.require_monitor();
      return list_readers(core.state(), fields);

    case Code::update_group: {
      const wire::ConfigureGroup settings = read_group_settings(call.request.body);
      caller.require(admin, group, settings.name());
      operating.catalog.group_to_use(settings.name());
      operating.group_admin.update(settings);
      call.audit_line = "changed the settings of group " + wire::in_quotes(settings.name());
      return {};
    }
    case Code::delete_group:
      caller.require(admin, group, fields.text("groupName"));
      if (core.state().groups().find(fields.text("groupName")) == nullptr) return {};
      operating.admin.delete_group(fields.text("groupName"));
      call.audit_line = "deleted group " + quoted(fields, "groupName");
      return {};
    case Code::group_progress:
      caller.require(look, group, fields.text("consumerGroup"));
      return group_progress(operating, fields);
    case Code::show_members:
      caller.require(look, group, fields.text("consumerGroup"));
      return show_members(members, fields.text("consumerGroup"));
    case Code::reset_offsets:
      caller.require(consume, topic, fields.text("topic"));
      caller.require(admin, group, fields.text("group"));
      call.audit_line =
          "reset the offsets of group " + quoted(fields, "group") + " in topic " + quoted(fields, "topic");
      return reset_offsets(operating, core.pull().offsets, members, fields);

    // These need no right, since they tell nothing and do nothing.
    case Code::runtime_info:
      return describe_broker();
    case Code::delete_route:  // Tools send this and the next request after a deletion.
    case Code::delete_setting:
      return {};
    case Code::topic_config:  // Tools ask only to learn whether the topic's queues are mapped onto others.
      return {Status::no_topic, "HalfMQ has no static topics"};
    default:
      caller.require_admin("make that request");
      throw RemotingError(Status::not_supported,
                          fmt::format("HalfMQ does not support request code {}", raw(call.request.code)));
  }
}

}  // namespace

std::optional<Answer> serve(Core& core, Gateway& gateway, Call& call) {
  const Request& request = call.request;
  const Fields& fields = request.fields;
  const Caller& caller = call.caller;
  Consuming& consuming = call.client.consuming;
  switch (request.code) {
    // These need no right, since they say where the broker is, or concern only the caller's own connection.
    case Code::route:
      return Answer{route(core.state().topics(), request, call.client.replies.broker())};
    case Code::cluster:
      return Answer{describe_cluster(call.client.replies.broker())};
    case Code::heartbeat:
      take_heartbeat(call);
      return Answer{};
    case Code::unregister:
      unregister(call.client, fields);
      return Answer{};
    case Code::check_filter:
      throw RemotingError(Status::error, "HalfMQ does not support SQL92 filters");

    case Code::send:
    case Code::send_with_short_names:
    case Code::send_batch:
      return Answer{take_send(core.produce(), gateway, call)};
    case Code::end_transaction:
      caller.require(send, group, fields.text("producerGroup"));
      gateway.send_handler.end_transaction(request);
      return Answer{};

    case Code::pull:
    case Code::lite_pull:
      require_right_to_read(caller, core.state(), fields);
      call.client.pulls.start(request);
      return std::nullopt;
    case Code::read_offset:
      require_right_to_read(caller, core.state(), fields);
      return Answer{consuming.read_offset(fields)};
    case Code::store_offset:
      require_right_to_read(caller, core.state(), fields);
      if (consuming.is_from_tool(request))
        call.audit_line =
            "set an offset of group " + quoted(fields, "consumerGroup") + " in topic " + quoted(fields, "topic");
      consuming.store_offset(request, core.admin().group_admin);
      return Answer{};
    case Code::send_back:
      caller.require(consume, group, fields.text("group"));
      require_right_to_read_at(caller, core.produce(), fields);
      send_back(core.state(), consuming, fields);
      return Answer{};
    case Code::list_members:
      caller.require(consume, group, fields.text("consumerGroup"));
      return Answer{consuming.list_members(fields.text("consumerGroup"))};
    case Code::lock_queues:
    case Code::unlock_queues:
      caller.require(consume, group, read_lock_request(request.body).group);
      return Answer{consuming.lock_queues(request)};

    case Code::min_offset:
    case Code::max_offset:
    case Code::offset_at_time:
      require_right_to_look(caller, fields);
      return Answer{find_offset(core.admin(), request)};
    case Code::find_by_address:
      require_right_to_read_at(caller, core.produce(), fields);
      return find_by_address(core.produce(), fields);
    case Code::find_by_key:
      caller.require(consume, topic, fields.text("topic"));
      return find_by_key(core.state(), fields, core.pull().host.wall_time());
    default:
      return Answer{serve_tool(core, gateway.members, call)};
  }
}

}  // namespace halfmq::broker::rocketmq
