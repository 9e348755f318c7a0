#pragma once

#include "broker/core/common/described.hpp"
#include "broker/core/common/time_index.hpp"

namespace halfmq::broker {

// One page of a topic's messages, oldest first, read for no group. May throw a Refusal or NotLoaded.
[[nodiscard]] Described<wire::Peeked> peek(const Topics& topics, TimeIndex& time_index, const Topic& topic,
                                           const wire::Peek& request);

}  // namespace halfmq::broker
