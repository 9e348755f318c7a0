// The calls of a producer. Each handler answers its call, or throws a CallError, a Refusal or NotLoaded.
#pragma once

#include "broker/protocols/rocketmq/grpc/client.hpp"
#include "broker/protocols/rocketmq/grpc/translate.hpp"

namespace halfmq::broker::rocketmq::grpc {

void send_message(Context& context, const Call& call, messaging::SendMessage& request);
void end_transaction(Context& context, const Call& call, const messaging::EndTransaction& request);
void recall_message(Context& context, const Call& call, const messaging::RecallMessage& request);

// Sends a transaction check on the client's Telemetry stream.
void send_check(Context& context, const Client& client, Listing half);

}  // namespace halfmq::broker::rocketmq::grpc
