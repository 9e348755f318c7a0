// The two ways in which a consumer says that it has failed a message. Both may throw a RemotingError, a Refusal or
// NotLoaded.
#pragma once

#include "broker/protocols/rocketmq/codec/delay_levels.hpp"
#include "broker/protocols/rocketmq/remoting/consuming.hpp"

namespace halfmq::broker::rocketmq {

// Serves a send-back request, the usual way.
void send_back(const State& state, Consuming& consuming, const Fields& fields, const DelayLevels& levels);

// Serves a send to the group's retry topic, which a client makes when a send-back has failed, or when an orderly
// consumer gives up. The copy only serves to find the original message, whose address is returned.
[[nodiscard]] Address send_back_by_copy(const State& state, Consuming& consuming, const Fields& fields,
                                        const DelayLevels& levels);

}  // namespace halfmq::broker::rocketmq
