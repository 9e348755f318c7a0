#pragma once

#include <string_view>
#include <vector>

#include "broker/engine/engine.hpp"

namespace halfmq::broker::http {

// One number about the whole broker. Its name is that of its metric, without "halfmq_"; counters end in "_total".
struct Figure {
  std::string_view name;
  std::string_view help;
  double value;
};

// Takes time for each open transaction and workflow.
[[nodiscard]] std::vector<Figure> take_stats(Engine& engine, std::size_t connections);

}  // namespace halfmq::broker::http
