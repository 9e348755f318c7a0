// What each request of RocketMQ's protocol needs.
#pragma once

#include "broker/access/caller.hpp"
#include "broker/core/core.hpp"
#include "broker/protocols/rocketmq/codec/bodies.hpp"

namespace halfmq::broker::rocketmq {

// Throws a Refusal unless the caller may make the request, and a RemotingError or NotLoaded.
void authorize(const Caller& caller, const Core& core, const Request& request);

// A heartbeat speaks for all of a process's clients, so one that lacks a right must not stop the others. It learns of
// that from its own requests.
void drop_forbidden(const Caller& caller, Heartbeat& heartbeat);

}  // namespace halfmq::broker::rocketmq
