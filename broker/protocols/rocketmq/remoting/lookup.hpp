// Finding offsets and messages. Each may throw a RemotingError, a Refusal or NotLoaded.
#pragma once

#include "broker/core/faces.hpp"
#include "broker/protocols/rocketmq/remoting/replies.hpp"

namespace halfmq::broker::rocketmq {

// A queue's first offset, its end, or its offset at a time.
[[nodiscard]] Response find_offset(AdminFace& core, const Request& request);

// Finds a message by any address that it has had: half, pending or visible.
[[nodiscard]] Answer find_by_address(const ProduceFace& core, const Fields& fields);
[[nodiscard]] Answer find_by_key(const State& state, const Fields& fields, Time now);

// The half or pending message at that address, if there is one.
[[nodiscard]] std::optional<MessageId> hidden_at(const ProduceFace& core, Address address);

}  // namespace halfmq::broker::rocketmq
