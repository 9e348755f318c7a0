// The requests of mqadmin, the dashboard and the exporter.
#include <charconv>

#include "broker/protocols/rocketmq/codec/queues.hpp"
#include "broker/protocols/rocketmq/remoting/client_calls.hpp"
#include "broker/protocols/rocketmq/remoting/configs.hpp"
#include "broker/protocols/rocketmq/remoting/mqadmin.hpp"
#include "broker/protocols/rocketmq/remoting/name_server.hpp"
#include "broker/protocols/rocketmq/remoting/requests.hpp"
#include "broker/protocols/rocketmq/remoting/rights.hpp"
#include "broker/protocols/rocketmq/remoting/statistics.hpp"

namespace halfmq::broker::rocketmq {
namespace {

// The requests that change something. Returns nothing for any other.
std::optional<Response> change(Core& core, const Members& members, Call& call) {
  using enum Resource;
  using enum Right;
  const Fields& fields = call.request.fields;
  const Caller& caller = call.caller;
  AdminFace& operating = core.admin();
  switch (call.request.code) {
    case Code::update_topic:
      caller.require(admin, topic, fields.text("topic"));
      update_topic(operating, fields);
      call.audit_line = "created or widened topic " + fields.quoted("topic");
      return Response{};
    case Code::delete_topic:
      caller.require(admin, topic, fields.text("topic"));
      if (core.state().topics().find(fields.text("topic")) == nullptr) return Response{};
      operating.admin.delete_topic(fields.text("topic"));
      call.audit_line = "deleted topic " + fields.quoted("topic");
      return Response{};
    case Code::update_group: {
      const wire::ConfigureGroup settings = read_group_settings(call.request.body);
      caller.require(admin, group, settings.name());
      operating.catalog.group_to_use(settings.name());
      operating.group_admin.update(settings);
      call.audit_line = "changed the settings of group " + wire::in_quotes(settings.name());
      return Response{};
    }
    case Code::delete_group:
      caller.require(admin, group, fields.text("groupName"));
      if (core.state().groups().find(fields.text("groupName")) == nullptr) return Response{};
      operating.admin.delete_group(fields.text("groupName"));
      call.audit_line = "deleted group " + fields.quoted("groupName");
      return Response{};
    case Code::reset_offsets:
      caller.require(consume, topic, fields.text("topic"));
      caller.require(admin, group, fields.text("group"));
      call.audit_line = "reset the offsets of group " + fields.quoted("group") + " in topic " + fields.quoted("topic");
      return reset_offsets(operating, core.pull().offsets, members, fields);
    case Code::clone_offsets:
      caller.require_admin("copy a group's offsets");
      clone_offsets(operating, core.pull().offsets, fields);
      call.audit_line =
          "gave group " + fields.quoted("destGroup") + " the offsets of group " + fields.quoted("srcGroup");
      return Response{};
    // These need no right, since they do nothing. Tools send the first two after a deletion.
    case Code::delete_route:
    case Code::delete_setting:
      return Response{};
    case Code::set_consume_mode:
      if (read_assignment_request(call.request.body).mode == "POP") return Response{};
      throw RemotingError(Status::not_supported, "a consumer that lets HalfMQ assign its queues always pops");
    default:
      return std::nullopt;
  }
}

// The requests that look at one topic or group. Returns nothing for any other.
std::optional<Response> look_at_one(Core& core, const Gateway& gateway, const Call& call) {
  const Fields& fields = call.request.fields;
  const auto may_see_group = [&](std::string_view field) -> const std::string& {
    call.caller.require(Right::look, Resource::group, fields.text(field));
    return fields.text(field);
  };
  switch (call.request.code) {
    case Code::topic_config:
      require_right_to_look(call.caller, fields);
      return topic_config(core.state(), fields.text("topic"));
    case Code::topic_status:
      require_right_to_look(call.caller, fields);
      if (is_retry_topic(fields.text("topic")))
        call.caller.require(Right::look, Resource::group, fields.text("topic").substr(kRetryPrefix.size()));
      return topic_status(core.admin(), fields);
    case Code::oldest_time:
      require_right_to_look(call.caller, fields);
      return oldest_time(core.admin(), fields);
    case Code::queue_entries:
      require_right_to_look(call.caller, fields);
      return queue_entries(core.state(), fields);
    case Code::group_config:
      return group_config(core.state(), may_see_group("group"));
    case Code::list_groups_topics:
      return list_groups_topics(core.admin(), may_see_group("group"));
    case Code::group_progress:
      may_see_group("consumerGroup");
      return group_progress(core.admin(), fields);
    case Code::time_spans:
      may_see_group("group");
      require_right_to_look(call.caller, fields);
      return time_spans(core.admin(), fields, core.pull().host.wall_time());
    case Code::show_members:
      return show_members(gateway.members, may_see_group("consumerGroup"));
    case Code::show_producers:
      return show_producers(gateway.clients, may_see_group("producerGroup"));
    default:
      return std::nullopt;
  }
}

// The requests that look at the whole broker.
Response look_at_all(Core& core, const Gateway& gateway, const Call& call) {
  const HostAddress& broker = call.client.replies.broker();
  const bool is_monitor = call.caller.is_monitor();
  if (call.request.code == Code::runtime_info)
    return runtime_info(core.admin(), core.produce().space, core.pull().host.wall_time(), is_monitor);
  call.caller.require_monitor();
  switch (call.request.code) {
    case Code::list_topics:
    case Code::list_cluster_topics:
      return list_topics(core.state());
    case Code::list_system_topics:
    case Code::list_brokers_system_topics:
      return with_body({{"topicList", boost::json::array()}});
    case Code::list_readers:
      return list_readers(core.state(), call.request.fields.text("topic"));
    case Code::broker_config:
      return broker_config(broker, gateway.delay_levels);
    case Code::name_server_config:
      return name_server_config(broker);
    case Code::all_topic_configs:
      return all_topic_configs(core.state());
    case Code::all_group_configs:
      return all_group_configs(core.state());
    case Code::all_progress:
      return all_progress(core.admin(), broker);
    case Code::all_producers:
      return all_producers(gateway.clients);
    case Code::traffic:
      return traffic(core.admin(), call.request.fields);
    default:
      throw RemotingError(Status::not_supported,
                          fmt::format("HalfMQ does not support request code {}", raw(call.request.code)));
  }
}

// The message that a request names by RocketMQ's offset id, which ends with its address.
Listing message_named_in(const ProduceFace& core, const Call& call) {
  constexpr std::size_t kAddressDigits = 16;
  const std::string& id = call.request.fields.text("msgId");
  std::uint64_t address = 0;
  if (id.size() < kAddressDigits ||
      std::from_chars(&id[id.size() - kAddressDigits], id.data() + id.size(), address, 16).ec != std::errc{})
    throw RemotingError(Status::error,
                        fmt::format("{} is not a message id that this broker gave", wire::in_quotes(id)));
  const Topic* topic = core.state.topics().owner_of(Address{address});
  if (topic == nullptr) throw RemotingError(Status::error, "no message with that id is visible");
  call.caller.require(Right::consume, Resource::topic, topic->name);
  return find_by_address(core, Address{address}).messages.at(0);
}

}  // namespace

std::optional<Response> serve_tool(Core& core, Gateway& gateway, Call& call) {
  const Fields& fields = call.request.fields;
  switch (call.request.code) {
    case Code::running_info:
      // A dump of the consumer's threads is more than names and counts.
      call.caller.require(fields.is_true("jstackEnable") ? Right::admin : Right::look, Resource::group,
                          fields.text("consumerGroup"));
      ask_running_info(gateway.members, call);
      return std::nullopt;
    case Code::members_offsets:
      call.caller.require(Right::look, Resource::group, fields.text("group"));
      ask_offsets(gateway.members, call);
      return std::nullopt;
    case Code::consume_directly:
      call.caller.require(Right::admin, Resource::group, fields.text("consumerGroup"));
      consume_directly(gateway.members, message_named_in(core.produce(), call), call);
      call.audit_line =
          "handed message " + fields.quoted("msgId") + " to a consumer of group " + fields.quoted("consumerGroup");
      return std::nullopt;
    default:
      if (auto response = change(core, gateway.members, call)) return response;
      if (auto response = look_at_one(core, gateway, call)) return response;
      return look_at_all(core, gateway, call);
  }
}

}  // namespace halfmq::broker::rocketmq
