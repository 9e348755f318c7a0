#pragma once

#include <map>
#include <optional>
#include <string>

#include "proto/wire.pb.h"

namespace halfmq::broker::http {

using Parameters = std::map<std::string, std::string, std::less<>>;

// Translates an HTTP request into the native request that it stands for, so that both have the same rights, durability
// and log lines. `endpoint` is for example "GET /api/topics". Returns nothing for an unknown endpoint, and throws a
// Refusal for bad parameters.
[[nodiscard]] std::optional<wire::Request> translate(std::string_view endpoint, const Parameters& parameters);

}  // namespace halfmq::broker::http
