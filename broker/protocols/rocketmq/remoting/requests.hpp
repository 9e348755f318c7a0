// The requests of the remoting protocol. Each is one case in requests.cpp or tools.cpp, which states the right that it
// needs, calls its handler, and gives its audit line if it has one.
#pragma once

#include <optional>

#include "broker/protocols/rocketmq/remoting/client.hpp"

namespace halfmq::broker::rocketmq {

// Serves one request. Returns nothing if it is answered later. May throw a RemotingError, a Refusal or NotLoaded.
[[nodiscard]] std::optional<Answer> serve(Core& core, Gateway& gateway, Call& call);

// The part of serve() for the requests of mqadmin, the dashboard and the exporter.
[[nodiscard]] std::optional<Response> serve_tool(Core& core, Gateway& gateway, Call& call);

}  // namespace halfmq::broker::rocketmq
