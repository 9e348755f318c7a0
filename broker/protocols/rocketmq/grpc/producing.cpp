#include "broker/protocols/rocketmq/grpc/producing.hpp"

namespace halfmq::broker::rocketmq::grpc {
namespace {

// Go, C# and C++ do not say that a verdict answers a check, and a checker's guess would count as a firm rollback. So
// the transaction id in a check ends with this, and comes back with it.
constexpr std::string_view kCheckSuffix = "/check";

}  // namespace

void send_message(Context& context, const Call& call, messaging::SendMessage& request) {
  Incoming incoming = read_send(request, context.peer);
  const std::string topic = incoming.group;
  call.caller.require(Right::send, Resource::topic, topic);
  // A producer that has started without topics lists none in its settings.
  if (incoming.is_half) incoming.preparer = call.client.checkers.add(topic);
  const bool is_half = incoming.is_half;
  const SendHandler::Sent sent = context.gateway.send_handler.send(std::move(incoming), call.client.presence.id);

  auto response = success<messaging::Sent>();
  for (std::size_t index = 0; const messaging::Message& message : request.messages()) {
    auto& entry = *response.add_entries() = success<messaging::Sent::Entry>();
    entry.set_message_id(message.system().message_id());
    entry.set_offset(static_cast<std::int64_t>(offset_of(sent.addresses.at(index++))));
    entry.set_recall_handle(sent.recall_handle);
    if (is_half) entry.set_transaction_id(sent.id.text());
  }
  context.responses.send(call.stream, response);
}

void end_transaction(Context& context, const Call& call, const messaging::EndTransaction& request) {
  using messaging::EndTransaction;
  call.caller.require(Right::send, Resource::topic, request.topic().name());
  std::string_view text = request.transaction_id();
  const bool is_check = text.ends_with(kCheckSuffix);
  if (is_check) text.remove_suffix(kCheckSuffix.size());
  const auto id = MessageId::parse(text);
  const bool is_known =
      request.resolution() == EndTransaction::COMMIT || request.resolution() == EndTransaction::ROLLBACK;
  context.gateway.send_handler.end_transaction(
      id ? std::optional(id->transaction) : std::nullopt, {kGrpcChecker, request.topic().name(), request.message_id()},
      is_known ? std::optional(request.resolution() == EndTransaction::COMMIT) : std::nullopt,
      is_check || request.source() == EndTransaction::CHECK ? Decider::checker : Decider::producer);
  context.responses.send(call.stream, success<messaging::Done>());
}

void recall_message(Context& context, const Call& call, const messaging::RecallMessage& request) {
  call.caller.require(Right::send, Resource::topic, request.topic().name());
  const RecallHandle handle = RecallHandle::decode(request.recall_handle(), request.topic().name());
  context.gateway.send_handler.recall(handle);
  auto response = success<messaging::Named>();
  response.set_name(handle.client_id);
  context.responses.send(call.stream, response);
}

void send_check(Context& context, const Client& client, Listing half) {
  const std::string id = half.id.transaction.text().append(client.shows_check_ids ? "" : kCheckSuffix);
  context.changed();
  context.reads.start({std::move(half)}, [&context, id, stream = client.telemetry.value_or(StreamId{})](auto reads) {
    const ContentReads::Read& read = reads.front();
    if (!read.damage.empty()) return;
    messaging::Telemetry command;
    command.mutable_check()->set_transaction_id(id);
    messaging::Message& message = *command.mutable_check()->mutable_message();
    message.mutable_topic()->set_name(read.listing.topic);
    describe(read.listing, read.content, context.broker, message);
    context.responses.send(stream, command, Responses::Timing::when_durable, Responses::Then::stay_open);
  });
}

}  // namespace halfmq::broker::rocketmq::grpc
