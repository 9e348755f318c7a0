#pragma once

#include "broker/protocols/native/requests.hpp"

namespace halfmq::broker {

// Serves the requests that inspect or steer topics, groups, dead letters and messages. Returns false for any other.
[[nodiscard]] bool serve_operator(Core& core, Call& call);

}  // namespace halfmq::broker
