#pragma once

#include "broker/server/server.hpp"

namespace halfmq::broker {

// The cluster's flags, as they were given.
struct PeerSettings {
  std::vector<std::string> all;
  std::optional<wire::Endpoint> own;
  std::string key_file;
};

// Checks them, finds this node among the peers, and completes `options`, whose other parts must be final. Throws with
// the cause.
void resolve_peers(const PeerSettings& settings, ServerOptions& options);

}  // namespace halfmq::broker
