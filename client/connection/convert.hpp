// Conversions between the SDKs' public types and the wire protocol's.
#pragma once

#include <chrono>

#include "halfmq/admin.hpp"
#include "halfmq/delivery.hpp"
#include "halfmq/message.hpp"
#include "halfmq/result.hpp"
#include "halfmq/transaction_info.hpp"
#include "proto/limits.hpp"
#include "proto/wire.pb.h"

namespace halfmq::client {

void to_wire(const TransactionId& id, wire::TransactionId& out);
void to_wire(const MessageId& id, wire::MessageId& out);
void to_wire(Message message, wire::Outgoing& out);
void to_wire(const RetryPolicy& retry, wire::RetryPolicy& out);

// A negative duration counts as zero.
[[nodiscard]] std::uint64_t to_wire(std::chrono::milliseconds duration);

[[nodiscard]] wire::Request verdict_request(const TransactionId& id, wire::TransactionState state,
                                            wire::Decider decider);

[[nodiscard]] wire::Request cancel_request(const MessageId& id);

[[nodiscard]] MessageId from_wire(const wire::MessageId& id);
[[nodiscard]] TransactionId from_wire(const wire::TransactionId& id);
[[nodiscard]] Error from_wire(const wire::Violation& violation);
[[nodiscard]] TransactionInfo from_wire(const wire::Transactions::Transaction& transaction);
[[nodiscard]] Timestamp timestamp(std::int64_t unix_ms);
[[nodiscard]] std::optional<Timestamp> timestamp_if_set(std::int64_t unix_ms);

// These throw wire::MalformedFrame if the bytes do not decode.
[[nodiscard]] Failure decode_failure(std::string_view bytes);
[[nodiscard]] Message decode_message(std::string topic, std::string_view content);
[[nodiscard]] ReceivedMessage decode_delivery(std::string topic, const wire::Delivery& delivery);

}  // namespace halfmq::client
