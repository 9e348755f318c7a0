// The two ways in which a consumer says that it has failed a message. Both may throw a RemotingError, a Refusal or
// NotLoaded.
#pragma once

#include "broker/protocols/rocketmq/remoting/consuming.hpp"

namespace halfmq::broker::rocketmq {

// By the request that is meant for it.
void send_back(const State& state, Consuming& consuming, const Fields& fields);

// By sending a copy to its group's retry topic: when that request has failed, and when an orderly consumer gives up.
// The copy only serves to find the message, whose address is returned.
[[nodiscard]] Address send_back_by_copy(const State& state, Consuming& consuming, const Fields& fields);

}  // namespace halfmq::broker::rocketmq
