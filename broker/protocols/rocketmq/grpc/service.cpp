#include "broker/protocols/rocketmq/grpc/service.hpp"

#include <fmt/format.h>

#include "broker/protocols/rocketmq/grpc/producing.hpp"
#include "broker/protocols/rocketmq/grpc/starting.hpp"
#include "proto/framing.hpp"
#include "proto/text.hpp"

namespace halfmq::broker::rocketmq::grpc {
namespace {

constexpr std::size_t kMaxWarnedMethods = 16;
constexpr std::size_t kSmallRequest = 8 * wire::kKiB;

// Empty if the path is not of this service.
std::string_view method_of(const Metadata& metadata) {
  constexpr std::string_view kService = "/apache.rocketmq.v2.MessagingService/";
  return metadata.path.starts_with(kService) ? std::string_view(metadata.path).substr(kService.size()) : "";
}

// Decodes requests, which live as long as it does.
class Decoder {
 public:
  explicit Decoder(std::string_view message) : message_(message) {}

  // Throws wire::MalformedFrame.
  template <class Request>
  Request& as() {
    Request& request = *Request::default_instance().New(&arena_);
    if (message_.size() <= kSmallRequest) {
      wire::decode(message_, request);
    } else {
      wire::decode_within_limits(message_, request);
    }
    return request;
  }

 private:
  std::string_view message_;
  google::protobuf::Arena arena_;
};

}  // namespace

Client::Client(Context& context, const Metadata& metadata, const std::string& user)
    : key(Clients::reply_address(metadata.client, user)),
      checkers(
          context.core.produce().check_back, kGrpcChecker, [this, &context] { return telemetry && context.has_room(); },
          [this, &context](Listing half, std::string_view) { send_check(context, *this, std::move(half)); }),
      presence{.id = wire::utf8_or_printable(metadata.client),
               .address = context.peer.address,
               .language = std::string(language_named(metadata.language == "GOLANG" ? "GO" : metadata.language)),
               .version = kOurVersion,
               .checkers = &checkers},
      listing(context.gateway.clients.add(presence, user)) {}

bool Service::stores_messages(const Metadata& metadata) { return method_of(metadata) == "SendMessage"; }

void Service::serve(StreamId stream, const Metadata& metadata, std::string_view message) {
  if (served_.contains(stream)) return;
  const std::string_view method = method_of(metadata);
  try {
    sign_in(metadata);
    dispatch(method, {stream, metadata, caller_, client_of(metadata)}, message);
  } catch (const CallError& error) {
    refuse(stream, metadata, error);
  } catch (const Refusal& refusal) {
    refuse(stream, metadata, CallError(refusal));
  } catch (const wire::MalformedFrame& fault) {
    warn(metadata, fault.what());
    streams_.finish(stream, CallStatus::internal, "the request cannot be decoded");
  }
  if (method != "Telemetry") served_.insert(stream);
}

void Service::dispatch(std::string_view method, const Call& call, std::string_view message) {
  // Parts of the other requests are kept, or repeated for each message or queue of the answer.
  if (method != "SendMessage" && method != "AckMessage" && method != "Telemetry" && message.size() > kSmallRequest)
    refuse_if(wire::too_large("the request", message.size(), kSmallRequest));
  Decoder request(message);
  if (method == "SendMessage") return send_message(context_, call, request.as<messaging::SendMessage>());
  if (method == "EndTransaction") return end_transaction(context_, call, request.as<messaging::EndTransaction>());
  if (method == "RecallMessage") return recall_message(context_, call, request.as<messaging::RecallMessage>());
  if (method == "ReceiveMessage") return consuming_.receive(call, request.as<messaging::ReceiveMessage>());
  if (method == "AckMessage") return consuming_.acknowledge(call, request.as<messaging::AckMessage>());
  if (method == "ChangeInvisibleDuration")
    return consuming_.change_invisible_duration(call, request.as<messaging::Held>());
  if (method == "ForwardMessageToDeadLetterQueue")
    return consuming_.forward_to_dead_letters(call, request.as<messaging::Held>());
  if (method == "QueryRoute") return query_route(context_, call, request.as<messaging::QueryRoute>());
  if (method == "QueryAssignment") return query_assignment(context_, call, request.as<messaging::QueryAssignment>());
  if (method == "Telemetry") {
    const auto& command = request.as<messaging::Telemetry>();
    if (!command.has_settings()) return;
    complete_settings(context_, call, command.settings());
    return consuming_.follow_settings(call.client, command.settings().subscription());
  }
  if (method == "Heartbeat" || method == "NotifyClientTermination") {
    if (method != "Heartbeat") remove(call.client, Dispatcher::Parting::for_good);
    return context_.responses.send(call.stream, success<messaging::Done>(), Responses::Timing::at_once);
  }
  if (method == "SyncLiteSubscription") throw CallError(messaging::UNSUPPORTED, "HalfMQ has no lite topics");
  warn(call.metadata, "HalfMQ does not support it");
  streams_.finish(call.stream, CallStatus::unimplemented, "HalfMQ does not support this call");
}

void Service::refuse(StreamId stream, const Metadata& metadata, const CallError& error) {
  served_.insert(stream);
  const messaging::Code code = error.code();
  const std::string_view method = method_of(metadata);
  // A client shows the other refusals to its caller.
  if (code == messaging::UNSUPPORTED || code == messaging::UNAUTHORIZED || code == messaging::FORBIDDEN ||
      code == messaging::ILLEGAL_MESSAGE_PROPERTY_KEY || method == "ReceiveMessage")
    warn(metadata, error.what());
  if (method == "ReceiveMessage") return consuming_.refuse_receive(stream, error);
  messaging::Done response;
  error.copy_to(*response.mutable_status());
  // Other refusals can tell of a record that is not durable yet.
  const bool is_about_the_call = code == messaging::UNAUTHORIZED || code == messaging::UNSUPPORTED;
  context_.responses.send(stream, response,
                          is_about_the_call ? Responses::Timing::at_once : Responses::Timing::when_durable);
}

void Service::half_closed(StreamId stream) {
  const Metadata* metadata = streams_.metadata(stream);
  if (metadata == nullptr || served_.contains(stream)) return;
  // Java's close() waits for its Telemetry stream to end.
  if (method_of(*metadata) == "Telemetry") return streams_.finish(stream);
  streams_.finish(stream, CallStatus::internal, "the call has no request");
}

void Service::ended(StreamId stream, bool was_answered) {
  consuming_.ended(stream, was_answered);
  if (served_.erase(stream) > 0 && was_answered) return;
  for (auto& [key, client] : clients_) {
    if (client.telemetry == stream) client.telemetry.reset();
  }
}

bool Service::follow_up() {
  // A client can die while others keep its connection alive.
  if (const Time now = context_.core.pull().host.now(); now >= next_sweep_) {
    next_sweep_ = now + kSilenceLimit / 8;
    for (auto next = clients_.begin(); next != clients_.end();) {
      const Client& client = next++->second;
      if (client.heard_at + kSilenceLimit <= now) remove(client, Dispatcher::Parting::lost);
    }
  }
  for (auto& [key, client] : clients_) client.checkers.resume();
  const bool receives_wait = consuming_.resume();
  return context_.reads.catch_up() || receives_wait;
}

void Service::withdraw(Dispatcher::Parting parting) {
  if (parting == Dispatcher::Parting::lost) consuming_.give_back_unanswered();
  while (!clients_.empty()) remove(clients_.begin()->second, parting);
}

void Service::sign_in(const Metadata& metadata) {
  try {
    if (!caller_.has_users()) return caller_.require_fit_transport();
    const Credentials credentials = credentials_in(metadata.authorization);
    caller_.sign_in(credentials.user, credentials.signature, std::array{metadata.date});
  } catch (const Refusal& refusal) {
    throw CallError(messaging::UNAUTHORIZED, refusal.what());
  }
}

Client& Service::client_of(const Metadata& metadata) {
  if (metadata.client.empty()) throw CallError(messaging::CLIENT_ID_REQUIRED, "the call has no header x-mq-client-id");
  const std::string user = caller_.name();
  const std::string key = Clients::reply_address(metadata.client, user);
  if (clients_.size() >= kMaxClients && !clients_.contains(key))
    throw CallError(messaging::TOO_MANY_REQUESTS,
                    fmt::format("at most {} clients can share a connection", kMaxClients));
  Client& client = clients_.try_emplace(key, context_, metadata, user).first->second;
  const Host& host = context_.core.pull().host;
  client.heard_at = host.now();
  client.presence.heard_at = client.heard_at - context_.core.state().clock_skew();
  return client;
}

void Service::remove(const Client& client, Dispatcher::Parting parting) {
  consuming_.leave(client, parting);
  // One that was only silent opens another stream, and so becomes a checker again.
  if (client.telemetry && parting != Dispatcher::Parting::for_good)
    streams_.finish(*client.telemetry, CallStatus::unavailable);
  clients_.erase(std::string(client.key));
}

void Service::warn(const Metadata& metadata, std::string_view reason) {
  if (warned_of_.size() >= kMaxWarnedMethods || !warned_of_.insert(metadata.path).second) return;
  context_.core.pull().host.warn(fmt::format("refused the call {} of the gRPC client at {}: {}",
                                             wire::in_quotes(metadata.path), context_.peer.address,
                                             wire::printable(reason)));
}

}  // namespace halfmq::broker::rocketmq::grpc
