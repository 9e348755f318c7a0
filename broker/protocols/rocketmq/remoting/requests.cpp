#include "broker/protocols/rocketmq/remoting/requests.hpp"

#include "broker/protocols/rocketmq/codec/queues.hpp"
#include "broker/protocols/rocketmq/remoting/client_calls.hpp"
#include "broker/protocols/rocketmq/remoting/name_server.hpp"
#include "broker/protocols/rocketmq/remoting/rights.hpp"
#include "broker/protocols/rocketmq/remoting/send_back.hpp"
#include "broker/protocols/rocketmq/remoting/sends.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr auto kLeftGroup = "the consumer has left its group";

void take_heartbeat(Call& call) {
  Client& client = call.client;
  Heartbeat heartbeat = read_heartbeat(call.request.body);
  drop_forbidden(call.caller, heartbeat);
  client.identify(heartbeat.client, call.request, call.caller);
  client.checkers.keep_only(heartbeat.producer_groups);
  for (const std::string& left : client.consuming.take_roles(heartbeat)) client.pulls.dismiss(&left, kLeftGroup);
  client.pops.leave_if([&](const Receives::Consumer& consumer) {
    const auto role = heartbeat.roles.find(consumer.group);
    return role == heartbeat.roles.end() || !role->second.topics.contains(consumer.topic);
  });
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
  client.pops.leave_if([&](const Receives::Consumer& consumer) { return consumer.group == left; });
}

void check_filter(const Catalog& catalog, const Request& request) {
  try {
    catalog.require_usable(filter_of(read_subscription(request.body)));
  } catch (const Refusal& refusal) {
    throw RemotingError(Status::bad_subscription, refusal.what());
  }
}

}  // namespace

std::optional<Answer> serve(Core& core, Gateway& gateway, Call& call) {
  using enum Resource;
  using enum Right;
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
      check_filter(core.pull().catalog, request);
      return Answer{};
    case Code::assignment: {
      const AssignmentRequest asked = read_assignment_request(request.body);
      consuming.note_pop(asked.group);
      return Answer{Pops::assignment(asked.topic)};
    }

    case Code::send:
    case Code::send_with_short_names:
    case Code::send_batch:
      return Answer{take_send(core.state(), gateway, call)};
    case Code::end_transaction:
      end_transaction(core.produce(), gateway, call);
      return Answer{};
    case Code::recall:
      return Answer{recall(gateway, call)};
    case Code::reply:
    case Code::reply_with_short_names:
      caller.require_some(consume, "answer a request");
      pass_reply(gateway.clients, core.pull().host.wall_time(), call);
      return std::nullopt;

    case Code::pull:
    case Code::lite_pull:
      require_right_to_read(caller, core.state(), fields);
      call.client.pulls.start(request);
      return std::nullopt;
    case Code::pop:
      require_right_to_read(caller, core.state(), fields);
      consuming.note_pop(fields.text("consumerGroup"));
      call.client.pops.start(request);
      return std::nullopt;
    case Code::acknowledge:
      require_right_to_read(caller, core.state(), fields);
      call.client.pops.acknowledge(fields);
      return Answer{};
    case Code::change_invisible_time:
      require_right_to_read(caller, core.state(), fields);
      return Answer{call.client.pops.fail(fields)};
    case Code::read_offset:
      require_right_to_read(caller, core.state(), fields);
      return Answer{consuming.read_offset(fields)};
    case Code::store_offset:
      require_right_to_read(caller, core.state(), fields);
      if (consuming.is_from_tool(request))
        call.audit_line =
            "set an offset of group " + fields.quoted("consumerGroup") + " in topic " + fields.quoted("topic");
      consuming.store_offset(request, core.admin().group_admin);
      return Answer{};
    case Code::send_back:
      caller.require(consume, group, fields.text("group"));
      require_right_to_read_at(caller, core.produce(), fields);
      send_back(core.state(), consuming, fields, gateway.delay_levels);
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
      return find_by_address(core.produce(), Address{static_cast<std::uint64_t>(fields.number("offset"))});
    case Code::find_by_key:
      require_right_to_search(caller, core.state(), fields.text("topic"));
      return call.client.key_search.run(core.state(), fields, core.pull().host.wall_time());
    default:
      if (auto response = serve_tool(core, gateway, call)) return Answer{std::move(*response)};
      return std::nullopt;
  }
}

}  // namespace halfmq::broker::rocketmq
