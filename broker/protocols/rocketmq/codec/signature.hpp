#pragma once

#include "broker/access/caller.hpp"
#include "broker/protocols/rocketmq/codec/command.hpp"

namespace halfmq::broker::rocketmq {

// Each request is signed by itself. Its fields must still have the names that the client gave them. Throws a Refusal.
void check_signature(Caller& caller, const Request& request);

}  // namespace halfmq::broker::rocketmq
