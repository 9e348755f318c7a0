#pragma once

#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/state/state.hpp"

namespace halfmq::broker::rocketmq {

// For an operator's action that is about to be served: what the log should say if it succeeds. Else empty.
[[nodiscard]] std::string audit_line_of(const State& state, const Request& request, bool is_from_tool = false);

}  // namespace halfmq::broker::rocketmq
