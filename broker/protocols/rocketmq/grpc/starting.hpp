// The calls with which a client starts, and which it repeats from time to time. None waits for the disk. Each handler
// answers its call, or throws a CallError or a Refusal.
#pragma once

#include "broker/protocols/rocketmq/grpc/client.hpp"
#include "broker/protocols/rocketmq/grpc/translate.hpp"

namespace halfmq::broker::rocketmq::grpc {

void query_route(Context& context, const Call& call, const messaging::QueryRoute& request);
void query_assignment(Context& context, const Call& call, const messaging::QueryAssignment& request);
// Answers the settings that a client sends on its Telemetry stream, with what the broker has to add to them.
void complete_settings(Context& context, const Call& call, const messaging::Settings& sent);

}  // namespace halfmq::broker::rocketmq::grpc
