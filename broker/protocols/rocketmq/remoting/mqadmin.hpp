// Answers the requests of mqadmin that take more than one call of the core. Each may throw a RemotingError, a Refusal
// or NotLoaded.
#pragma once

#include "broker/core/faces.hpp"
#include "broker/core/pull/offsets.hpp"
#include "broker/protocols/rocketmq/remoting/members.hpp"

namespace halfmq::broker::rocketmq {

[[nodiscard]] Response describe_broker();

// Creates the topic, or adds queues to it.
void update_topic(AdminFace& core, const Fields& fields);
[[nodiscard]] Response topic_status(AdminFace& core, const Fields& fields);
[[nodiscard]] Response list_readers(const State& state, const Fields& fields);

[[nodiscard]] Response group_progress(AdminFace& core, const Fields& fields);
[[nodiscard]] Response show_members(const Members& members, const std::string& group);
[[nodiscard]] Response reset_offsets(AdminFace& core, Offsets& offsets, const Members& members, const Fields& fields);

}  // namespace halfmq::broker::rocketmq
