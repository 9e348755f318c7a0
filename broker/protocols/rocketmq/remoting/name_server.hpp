// Answers the name server's requests: every route leads to this broker. Each function may throw a RemotingError.
#pragma once

#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/protocols/rocketmq/codec/host_address.hpp"
#include "broker/state/state.hpp"

namespace halfmq::broker::rocketmq {

[[nodiscard]] Response route(const Topics& topics, const Request& request, const HostAddress& broker);
[[nodiscard]] Response describe_cluster(const HostAddress& broker);
[[nodiscard]] Response list_topics(const State& state);

}  // namespace halfmq::broker::rocketmq
