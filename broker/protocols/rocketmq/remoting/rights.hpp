// The rights that depend on the state. The `require` functions throw a Refusal, and may throw NotLoaded.
#pragma once

#include "broker/access/caller.hpp"
#include "broker/core/faces.hpp"
#include "broker/protocols/rocketmq/codec/bodies.hpp"

namespace halfmq::broker::rocketmq {

// For a request that names a consumer group and a topic.
void require_right_to_read(const Caller& caller, const State& state, const Fields& fields);
// For a request that shows the messages of a topic, which may be some group's retry topic.
void require_right_to_search(const Caller& caller, const State& state, const std::string& topic);
// For a request that names a topic, and shows no more than its offsets.
void require_right_to_look(const Caller& caller, const Fields& fields);
// For a request that names a message by its address.
void require_right_to_read_at(const Caller& caller, const ProduceFace& core, const Fields& fields);
// For a send to a group's retry topic, which has the message that it names delivered to that group.
void require_right_to_resend(const Caller& caller, const State& state, const Fields& fields);

// Removes the groups and topics that the caller has no right to. A heartbeat is not refused for them, since it covers
// all of a client's groups.
void drop_forbidden(const Caller& caller, Heartbeat& heartbeat);

}  // namespace halfmq::broker::rocketmq
