#include "client/connection/convert.hpp"

#include "proto/framing.hpp"

namespace halfmq::client {
namespace {

ErrorCode from_wire(wire::Refusal::Code code) {
  switch (code) {
    case wire::Refusal::TOO_LARGE:
      return ErrorCode::too_large;
    case wire::Refusal::NOT_FOUND:
      return ErrorCode::not_found;
    case wire::Refusal::CONFLICT:
      return ErrorCode::conflict;
    case wire::Refusal::FORGOTTEN:
      return ErrorCode::forgotten;
    case wire::Refusal::LEASE_LOST:
      return ErrorCode::lease_lost;
    case wire::Refusal::UNAVAILABLE:
      return ErrorCode::unavailable;
    case wire::Refusal::FENCED:
      return ErrorCode::fenced;
    case wire::Refusal::FORBIDDEN:
      return ErrorCode::forbidden;
    case wire::Refusal::NOT_COMMITTED:
      return ErrorCode::not_committed;
    default:
      return ErrorCode::invalid;
  }
}

Message take_message(std::string topic, wire::Content& content) {
  Message message{.topic = std::move(topic),
                  .body = std::move(*content.mutable_body()),
                  .tag = content.tag(),
                  .keys = {content.keys().begin(), content.keys().end()},
                  .ordering_key = content.ordering_key()};
  for (const auto& property : content.properties()) message.properties[property.name()] = property.value();
  if (!content.birth().id().empty()) message.properties["UNIQ_KEY"] = content.birth().id();
  return message;
}

}  // namespace

void to_wire(const TransactionId& id, wire::TransactionId& out) {
  out.set_instance(id.instance);
  out.set_sequence(id.sequence);
}

void to_wire(const MessageId& id, wire::MessageId& out) {
  to_wire(id.transaction, *out.mutable_transaction());
  out.set_index(id.index);
}

void to_wire(Message message, wire::Outgoing& out) {
  out.set_delay_ms(to_wire(message.delay));
  if (message.deliver_at) out.set_deliver_at(message.deliver_at->time_since_epoch().count());
  out.set_topic(std::move(message.topic));
  auto& content = *out.mutable_content();
  content.set_body(std::move(message.body));
  if (!message.tag.empty()) content.set_tag(std::move(message.tag));
  if (!message.ordering_key.empty()) content.set_ordering_key(std::move(message.ordering_key));
  for (auto& key : message.keys) content.add_keys(std::move(key));
  for (auto& [name, value] : message.properties) {
    auto& property = *content.add_properties();
    property.set_name(name);
    property.set_value(std::move(value));
  }
}

void to_wire(const RetryPolicy& retry, wire::RetryPolicy& out) {
  out.set_max_attempts(retry.max_attempts);
  out.set_first_delay_ms(to_wire(retry.first_delay));
  out.set_max_delay_ms(to_wire(retry.max_delay));
}

std::uint64_t to_wire(std::chrono::milliseconds duration) {
  return static_cast<std::uint64_t>(std::max(duration, std::chrono::milliseconds::zero()).count());
}

wire::Request verdict_request(const TransactionId& id, wire::TransactionState state, wire::Decider decider) {
  wire::Request request;
  auto& decide = *request.mutable_decide();
  to_wire(id, *decide.mutable_id());
  decide.set_state(state);
  decide.set_decider(decider);
  return request;
}

wire::Request cancel_request(const MessageId& id) {
  wire::Request request;
  to_wire(id, *request.mutable_cancel());
  return request;
}

MessageId from_wire(const wire::MessageId& id) { return {from_wire(id.transaction()), id.index()}; }

TransactionId from_wire(const wire::TransactionId& id) { return {id.instance(), id.sequence()}; }

Error from_wire(const wire::Violation& violation) { return {from_wire(violation.code), violation.reason}; }

Timestamp timestamp(std::int64_t unix_ms) { return Timestamp{std::chrono::milliseconds{unix_ms}}; }

std::optional<Timestamp> timestamp_if_set(std::int64_t unix_ms) {
  return unix_ms == 0 ? std::nullopt : std::optional(timestamp(unix_ms));
}

TransactionInfo from_wire(const wire::Transactions::Transaction& transaction) {
  return {.id = from_wire(transaction.id()),
          .state = static_cast<TransactionState>(transaction.state()),
          .stuck = transaction.stuck(),
          .messages = transaction.messages(),
          .checks = transaction.checks(),
          .prepared_at = timestamp_if_set(transaction.prepared_at()),
          .decided_at = timestamp_if_set(transaction.decided_at()),
          .decided_by = static_cast<DecidedBy>(transaction.decider()),
          .group = transaction.group(),
          .checker = transaction.checker(),
          .topics = {transaction.topics().begin(), transaction.topics().end()},
          .checkers = transaction.checkers()};
}

Failure decode_failure(std::string_view bytes) {
  wire::Failure decoded;
  wire::decode(bytes, decoded);
  return {decoded.topic(), decoded.attempts(), decoded.error()};
}

Message decode_message(std::string topic, std::string_view content) {
  wire::Content decoded;
  wire::decode(content, decoded);
  return take_message(std::move(topic), decoded);
}

ReceivedMessage decode_delivery(std::string topic, const wire::Delivery& delivery) {
  wire::Content content;
  wire::decode(delivery.content(), content);
  return {take_message(std::move(topic), content),
          {from_wire(delivery.transaction()), delivery.index()},
          delivery.attempt(),
          timestamp(delivery.visible_at()),
          delivery.has_failure() ? std::optional(decode_failure(delivery.failure())) : std::nullopt,
          {content.dedup_ids().begin(), content.dedup_ids().end()}};
}

}  // namespace halfmq::client
