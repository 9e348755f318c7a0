// Describes the broker, its topics and its groups in the terms of RocketMQ's settings. Each function may throw a
// RemotingError.
#pragma once

#include <string>

#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/protocols/rocketmq/codec/delay_levels.hpp"
#include "broker/protocols/rocketmq/codec/host_address.hpp"
#include "broker/state/state.hpp"

namespace halfmq::broker::rocketmq {

[[nodiscard]] Response broker_config(const HostAddress& broker, const DelayLevels& levels);
[[nodiscard]] Response name_server_config(const HostAddress& broker);
[[nodiscard]] Response topic_config(const State& state, const std::string& name);
[[nodiscard]] Response all_topic_configs(const State& state);
[[nodiscard]] Response group_config(const State& state, const std::string& name);
[[nodiscard]] Response all_group_configs(const State& state);

}  // namespace halfmq::broker::rocketmq
