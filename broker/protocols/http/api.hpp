#pragma once

#include "broker/protocols/http/parameters.hpp"

namespace halfmq::broker::http {

// Translates an HTTP request into the native request that it stands for, so that both have the same rights, durability
// and log lines. `endpoint` is for example "GET /api/topics". Throws a Refusal for an unknown endpoint, and for bad
// parameters.
[[nodiscard]] wire::Request translate(std::string_view endpoint, const Parameters& parameters, std::string_view body);

}  // namespace halfmq::broker::http
