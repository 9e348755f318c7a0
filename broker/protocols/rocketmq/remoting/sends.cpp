#include "broker/protocols/rocketmq/remoting/sends.hpp"

#include <algorithm>

#include "broker/protocols/rocketmq/codec/queues.hpp"
#include "broker/protocols/rocketmq/remoting/rights.hpp"
#include "broker/protocols/rocketmq/remoting/send_back.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::int64_t kCommit = 8;
constexpr std::int64_t kRollBack = 12;

// The ids of a send's messages, their queue, and the first one's offset.
Response receipt(const HostAddress& broker, const SendHandler::Sent& sent) {
  std::string ids;
  for (const Address address : sent.addresses) ids += (ids.empty() ? "" : ",") + offset_id(broker, address);
  Response response{.fields = {{{"msgId", std::move(ids)},
                                {"queueId", std::to_string(sent.queue)},
                                {"queueOffset", std::to_string(offset_of(sent.addresses.at(0)))}}}};
  if (!sent.client_id.empty()) response.fields.all.emplace_back("transactionId", sent.client_id);
  if (!sent.recall_handle.empty()) response.fields.all.emplace_back("recallHandle", sent.recall_handle);
  return response;
}

// If the message is a request, makes its reply come back to this client and no other user's.
void address_request(wire::Content& content, Call& call) {
  auto& properties = *content.mutable_properties();
  const auto reply_to = std::ranges::find(properties, property::kReplyTo, &wire::Property::name);
  if (reply_to == properties.end() || Clients::names_a_user(reply_to->value())) return;
  // A requester's first heartbeat can come after its first request. A consumer that sends a request on has had one.
  if (call.client.presence.id.empty() &&
      !parse_properties(call.request.fields.text_or_empty("properties")).contains(property::kId))
    call.client.identify(reply_to->value(), call.request, call.caller);
  reply_to->set_value(Clients::reply_address(reply_to->value(), call.caller.name()));
}

}  // namespace

Response take_send(const State& state, Gateway& gateway, Call& call) {
  const Fields& fields = call.request.fields;
  const std::string& topic = fields.text("topic");
  Client& client = call.client;
  if (is_retry_topic(topic)) {
    require_right_to_resend(call.caller, state, fields);
    return receipt(client.replies.broker(),
                   {.addresses = {send_back_by_copy(state, client.consuming, fields, gateway.delay_levels)}});
  }
  call.caller.require(Right::send, Resource::topic, topic);
  Incoming incoming = read_send(call.request, client.address, gateway.delay_levels);
  if (incoming.is_half) {
    call.caller.require(Right::send, Resource::group, incoming.group);
    incoming.preparer = client.checkers.add(incoming.group);  // Its first heartbeat may be half a minute away.
  }
  for (wire::Outgoing& message : incoming.messages) address_request(*message.mutable_content(), call);
  return receipt(client.replies.broker(), gateway.send_handler.send(std::move(incoming), client.presence.id));
}

void end_transaction(ProduceFace& core, Gateway& gateway, const Call& call) {
  const Fields& fields = call.request.fields;
  call.caller.require(Right::send, Resource::group, fields.text("producerGroup"));
  const std::int64_t verdict = fields.number("commitOrRollback");
  gateway.send_handler.end_transaction(
      core.publisher.addressed_id(Address{static_cast<std::uint64_t>(fields.number("commitLogOffset"))}),
      {kRemotingChecker, fields.text("producerGroup"), fields.text_or_empty("msgId")},
      verdict == kCommit || verdict == kRollBack ? std::optional(verdict == kCommit) : std::nullopt,
      fields.is_true("fromTransactionCheck") ? Decider::checker : Decider::producer);
}

Response recall(Gateway& gateway, const Call& call) {
  const Fields& fields = call.request.fields;
  call.caller.require(Right::send, Resource::topic, fields.text("topic"));
  const RecallHandle handle = RecallHandle::decode(fields.text("recallHandle"), fields.text("topic"));
  gateway.send_handler.recall(handle);
  return {.fields = {{{"msgId", handle.client_id}}}};
}

}  // namespace halfmq::broker::rocketmq
