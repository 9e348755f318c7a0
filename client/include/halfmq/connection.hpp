#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "halfmq/client_status.hpp"
#include "halfmq/logger.hpp"

namespace halfmq {

// How a client reaches the broker. Each client has its own connections and network threads, and reconnects by itself.
struct ConnectionOptions {
  // For a cluster, one or more of its nodes, with commas in between. The client learns of the others once it is
  // connected.
  std::string server = "127.0.0.1:7650";

  // Needed only if the broker has users.
  std::string user{};
  std::string password{};

  // With TLS, the broker's certificate must be for the host in `server`, and be issued by one of the system's
  // authorities. Naming a PEM file of authorities trusts those instead, and turns TLS on too. A change of the file
  // counts from the next reconnect.
  bool tls = false;
  std::string tls_ca{};

  // How long creating the client keeps trying to reach the broker. A name lookup that hangs adds its own timeout.
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(10);

  // The deadline of a call, reconnects and resends included.
  std::chrono::milliseconds timeout = std::chrono::seconds(10);

  // Limits on the calls that await an answer. At either limit, a blocking send waits for room, and an asynchronous one
  // fails with queue_full.
  std::size_t max_pending_calls = 16'384;
  std::size_t max_pending_bytes = std::size_t{64} << 20U;

  // By default, warnings and errors go to standard error. Give a function to have them yourself, or nullptr for none.
  Logger log{};

  // What the broker's log and its list of clients call this client. By default, "program@host".
  std::string name{};

  // If false, a client can be made while the broker is out of reach, and connects when it is back. Making it then takes
  // at most a second for each of its connections.
  bool require_broker = true;
};

}  // namespace halfmq
