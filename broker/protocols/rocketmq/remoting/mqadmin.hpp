// Answers the requests of mqadmin that take more than one call of the core. Each may throw a RemotingError, a Refusal
// or NotLoaded.
#pragma once

#include "broker/core/faces.hpp"
#include "broker/core/pull/offsets.hpp"
#include "broker/protocols/rocketmq/common/members.hpp"

namespace halfmq::broker::rocketmq {

// Creates the topic, or adds queues to it.
void update_topic(AdminFace& core, const Fields& fields);
[[nodiscard]] Response list_readers(const State& state, const std::string& name);
[[nodiscard]] Response list_groups_topics(const AdminFace& core, const std::string& group);

[[nodiscard]] Response show_members(const Members& members, const std::string& group);
[[nodiscard]] Response show_producers(const Clients& clients, const std::string& group);
[[nodiscard]] Response all_producers(const Clients& clients);

// Gives one group the offsets of another.
void clone_offsets(AdminFace& core, Offsets& offsets, const Fields& fields);
[[nodiscard]] Response reset_offsets(AdminFace& core, Offsets& offsets, const Members& members, const Fields& fields);

}  // namespace halfmq::broker::rocketmq
