#pragma once

#include "broker/core/described.hpp"
#include "broker/core/timeline.hpp"

namespace halfmq::broker {

// One page of a topic's messages, oldest first, read for no group. May throw a Refusal or NotLoaded.
[[nodiscard]] Described<wire::Peeked> peek(const Topics& topics, Timeline& timeline, const Topic& topic,
                                           const wire::Peek& request);

}  // namespace halfmq::broker
