#pragma once

#include "broker/core/common/described.hpp"
#include "broker/core/common/time_index.hpp"

namespace halfmq::broker {

// Reads one page of a topic's messages, oldest first, without affecting any group. May throw a Refusal or NotLoaded.
[[nodiscard]] Described<wire::Peeked> peek(const Topics& topics, TimeIndex& time_index, const Topic& topic,
                                           const wire::Peek& request);

}  // namespace halfmq::broker
