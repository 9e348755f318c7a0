// What one node can tell of its cluster, with or without a leader.
#pragma once

#include "broker/engine/engine.hpp"

namespace halfmq::broker {

// Where clients should be relayed to. Null unless another node leads, and can be reached.
[[nodiscard]] const std::string* leader_address(const Engine& engine);

// Why the node can neither serve a client nor relay it. Empty if it can. It names no address, since anybody may ask.
[[nodiscard]] std::string why_unavailable(const Engine& engine);

[[nodiscard]] wire::Cluster describe_cluster(const Engine& engine);

}  // namespace halfmq::broker
