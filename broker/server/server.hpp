#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "broker/engine/engine.hpp"
#include "broker/protocols/rocketmq/codec/delay_levels.hpp"
#include "broker/server/credentials.hpp"
#include "proto/endpoint.hpp"
#include "proto/net/stream.hpp"

namespace halfmq::broker {

struct ServerOptions {
  std::filesystem::path data_dir = "halfmq-data";
  std::optional<wire::Endpoint> listen = wire::Endpoint{"127.0.0.1", 7650};
  std::optional<wire::Endpoint> rocketmq_listen = wire::Endpoint{"127.0.0.1", 9876};
  std::optional<wire::Endpoint> rocketmq_advertise;  // If unset, a client is told the address that it connected to.
  bool no_vip_channel = false;
  rocketmq::DelayLevels delay_levels;
  std::optional<wire::Endpoint> admin_listen = wire::Endpoint{"127.0.0.1", 7651};
  std::optional<wire::Endpoint> peer_listen;  // Set if the broker has peers.
  net::Tls peer_tls;
  std::vector<std::string> admin_hosts;
  Credentials credentials;
  bool allow_anonymous = false;
  bool allow_plaintext = false;
  Duration clock_ahead{};  // For an application's tests.
  EngineOptions engine;
};

// What another thread can have a running server do.
struct ServerControl {
  std::function<void()> stop;
  // Closes every connection and drops the leader, as a node does that has lost an election. It then leads again. The
  // listeners stay open, and clients that connect meanwhile wait.
  std::function<void()> replace_leader;
};

// Optional callbacks, which are called on the event loop.
struct ServerHooks {
  // The options have the ports that were picked. The control is valid until the server stops or is next ready.
  std::function<void(const ServerOptions&, ServerControl)> ready;
  std::function<void()> became_idle;
  // Reads the same files again, on SIGHUP. It throws with the cause if any of them is unusable.
  std::function<Credentials()> reread_credentials;
};

// Serves until SIGTERM or SIGINT, then drains and returns. Throws if it cannot start, or if the disk fails.
void serve(const ServerOptions& options, const ServerHooks& hooks);

}  // namespace halfmq::broker
