// The requests of a producer. Each function may throw a RemotingError, a Refusal or NotLoaded.
#pragma once

#include "broker/protocols/rocketmq/remoting/client.hpp"

namespace halfmq::broker::rocketmq {

[[nodiscard]] Response take_send(const State& state, Gateway& gateway, Call& call);
void end_transaction(ProduceFace& core, Gateway& gateway, const Call& call);
[[nodiscard]] Response recall(Gateway& gateway, const Call& call);

}  // namespace halfmq::broker::rocketmq
