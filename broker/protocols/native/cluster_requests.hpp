// The parts of the native protocol that are about the cluster, and not about the core.
#pragma once

#include "broker/access/caller.hpp"
#include "broker/engine/engine.hpp"

namespace halfmq::broker {

// Returns the frame that answers a ClusterQuery. Any node can do that. `complaint` is set if the sign-in has failed.
[[nodiscard]] std::string answer_cluster_query(const Engine& engine, Caller& caller, const wire::Request& request,
                                               std::string& complaint);

// The frame that sends a client away from a node which has no leader for it.
[[nodiscard]] std::string no_leader_frame(const Engine& engine);

void introduce_cluster(const Engine& engine, const Caller& caller, wire::Welcome& welcome);

// These two return the audit line, or throw a Refusal.
[[nodiscard]] std::string remove_node(Engine& engine, const Caller& caller, const std::string& address);
[[nodiscard]] std::string transfer_leadership(Engine& engine, const Caller& caller, const std::string& to);

}  // namespace halfmq::broker
