// The figures that RocketMQ's dashboard and exporter show. Each function may throw a RemotingError, a Refusal or
// NotLoaded.
#pragma once

#include "broker/core/faces.hpp"
#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/protocols/rocketmq/codec/host_address.hpp"

namespace halfmq::broker::rocketmq {

// Without `shows_figures`, it says only what the broker is.
[[nodiscard]] Response runtime_info(AdminFace& core, const Space& space, Time now, bool shows_figures);
// The messages or bytes of one topic, one group or the whole broker, over the last minute, hour and day.
[[nodiscard]] Response traffic(const AdminFace& core, const Fields& fields);

[[nodiscard]] Response topic_status(AdminFace& core, const Fields& fields);
[[nodiscard]] Response oldest_time(AdminFace& core, const Fields& fields);
[[nodiscard]] Response queue_entries(const State& state, const Fields& fields);

[[nodiscard]] Response group_progress(AdminFace& core, const Fields& fields);
[[nodiscard]] Response all_progress(AdminFace& core, const HostAddress& broker);
// For each queue, when its first and last messages came, and how far the group is behind.
[[nodiscard]] Response time_spans(AdminFace& core, const Fields& fields, Time now);

}  // namespace halfmq::broker::rocketmq
