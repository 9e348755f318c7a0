#pragma once

#include "broker/access/caller.hpp"
#include "broker/protocols/rocketmq/codec/command.hpp"

namespace halfmq::broker::rocketmq {

// Signs the caller in by the request's signature, which every request carries. The fields must still have the names
// that the client gave them. Throws a Refusal, or TooSoon; a field with two values is a RemotingError.
void check_signature(Caller& caller, const Request& request);

}  // namespace halfmq::broker::rocketmq
