#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "halfmq/result.hpp"

namespace halfmq {

// From best to worst.
enum class ConnectionState : std::uint8_t {
  connected,
  waiting,  // The broker is out of reach, or holds its work back. The client will go on by itself.
  refused,  // Waiting will not help. The client goes on only if someone removes the cause.
  closed,
};

[[nodiscard]] std::string_view to_string(ConnectionState state);

// Counts since the client was made, apart from the last two.
struct Statistics {
  std::uint64_t stored = 0;        // Sends, batches and half transactions that the broker has confirmed.
  std::uint64_t checks = 0;        // Checks that it has answered.
  std::uint64_t received = 0;      // Messages, or a participant's commands.
  std::uint64_t acknowledged = 0;  // Acknowledgements that the broker has confirmed.
  std::uint64_t failed = 0;        // Messages and commands that it has reported as failed.
  std::uint64_t failed_calls = 0;  // Requests that the broker has refused, or has not answered in time.
  std::uint64_t lost_connections = 0;
  std::uint64_t pending_calls = 0;  // Requests that await an answer now.
  std::uint64_t pending_bytes = 0;
};

// What a client's status() returns, without asking the broker. It suits a health check.
struct ClientStatus {
  ConnectionState state = ConnectionState::connected;
  std::optional<Error> problem;  // Why it is not connected.
  Statistics statistics;
};

}  // namespace halfmq
