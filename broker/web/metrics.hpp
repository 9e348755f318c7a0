#pragma once

#include <string>

#include "broker/engine/engine.hpp"

namespace halfmq::broker::web {

// In Prometheus's text format.
[[nodiscard]] std::string render_metrics(Engine& engine, std::size_t connections);

}  // namespace halfmq::broker::web
