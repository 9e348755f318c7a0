// What each request of RocketMQ's protocol needs.
#pragma once

#include "broker/access/caller.hpp"
#include "broker/core/core.hpp"
#include "broker/rocketmq/bodies.hpp"

namespace halfmq::broker::rocketmq {

// Each request is signed by itself. Its fields must still have the names that the client gave them. Throws a Refusal.
void check_signature(Caller& caller, const Request& request);

// Throws a Refusal unless the caller may make the request, and a Rejection or NotLoaded.
void authorize(const Caller& caller, const Core& core, const Request& request);

// A heartbeat speaks for all of a process's clients, so one that lacks a right must not stop the others. It learns of
// that from its own requests.
void drop_forbidden(const Caller& caller, Heartbeat& heartbeat);

// For an operator's action: what the log should say was done. Else empty.
[[nodiscard]] std::string deed_of(const Request& request);

}  // namespace halfmq::broker::rocketmq
