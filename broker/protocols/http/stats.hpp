#pragma once

#include <string_view>
#include <vector>

#include "broker/access/caller.hpp"
#include "broker/engine/engine.hpp"

namespace halfmq::broker::http {

// What the server knows and the engine does not.
struct ServerFacts {
  std::vector<const Caller*> clients;           // Those of every listener but this one.
  std::chrono::sys_seconds certificate_expiry;  // Zero without a certificate.
  bool has_reload_failed = false;
};

// One number about the whole broker. Its name is that of its metric, without "halfmq_"; counters end in "_total".
struct Figure {
  std::string_view name;
  std::string_view help;
  double value;
};

// The figures that every node has, whether or not it leads.
[[nodiscard]] std::vector<Figure> take_node_stats(Engine& engine, const ServerFacts& facts);

// Collects the broker-wide figures, those of the node among them. Only a leader has them. The cost grows with the
// number of open transactions and workflows.
[[nodiscard]] std::vector<Figure> take_stats(Engine& engine, const ServerFacts& facts);

}  // namespace halfmq::broker::http
