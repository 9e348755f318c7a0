#pragma once

#include <map>
#include <optional>
#include <string>

#include "proto/wire.pb.h"

namespace halfmq::broker::http {

using Parameters = std::map<std::string, std::string, std::less<>>;

// The native request that an endpoint stands for, so that both have the same rights, durability and log lines.
// `endpoint` is such as "GET /api/topics". Nothing if there is no such endpoint. Throws a Refusal for bad parameters.
[[nodiscard]] std::optional<wire::Request> translate(std::string_view endpoint, const Parameters& parameters);

}  // namespace halfmq::broker::http
