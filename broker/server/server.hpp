#pragma once

#include <filesystem>
#include <optional>

#include "broker/access/caller.hpp"
#include "broker/engine/engine.hpp"
#include "proto/endpoint.hpp"
#include "proto/net/stream.hpp"

namespace halfmq::broker {

struct ServerOptions {
  std::filesystem::path data_dir = "halfmq-data";
  std::optional<wire::Endpoint> listen = wire::Endpoint{"127.0.0.1", 7650};
  std::optional<wire::Endpoint> rocketmq_listen = wire::Endpoint{"127.0.0.1", 9876};
  std::optional<wire::Endpoint> rocketmq_advertise;  // Else each client is told the address that it has reached.
  std::optional<wire::Endpoint> admin_listen = wire::Endpoint{"127.0.0.1", 7651};
  std::vector<std::string> admin_hosts;
  std::optional<Users> users;
  net::Tls tls;
  bool allow_anonymous = false;
  bool allow_plaintext = false;
  EngineOptions engine;
};

// Serves until SIGTERM or SIGINT, then drains and returns. Throws if it cannot start, or if the disk fails.
void serve(const ServerOptions& options);

}  // namespace halfmq::broker
