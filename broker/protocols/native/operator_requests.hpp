#pragma once

#include <vector>

#include "broker/core/core.hpp"

namespace halfmq::broker {

// Translates the requests that depend on no connection's state. Returns the bytes that the response has blanks for.
// May throw a Refusal or NotLoaded.
std::vector<storage::Extent> answer_operator(Core& core, Time now, const wire::Request& request,
                                             wire::Response& response);

}  // namespace halfmq::broker
