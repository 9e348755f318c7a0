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

// The figures that every node has, whether or not it leads.
[[nodiscard]] std::vector<Figure> take_node_stats(Engine& engine, std::size_t connections);

// Collects the broker-wide figures, those of the node among them. Only a leader has them. The cost grows with the
// number of open transactions and workflows.
[[nodiscard]] std::vector<Figure> take_stats(Engine& engine, std::size_t connections);

}  // namespace halfmq::broker::http
