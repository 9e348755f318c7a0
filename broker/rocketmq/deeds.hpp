#pragma once

#include "broker/core/state.hpp"
#include "broker/rocketmq/command.hpp"

namespace halfmq::broker::rocketmq {

// For an operator's action that is about to be served: what the log should say if it succeeds. Else empty.
[[nodiscard]] std::string deed_of(const State& state, const Request& request, bool is_from_tool = false);

}  // namespace halfmq::broker::rocketmq
