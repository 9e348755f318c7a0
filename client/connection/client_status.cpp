#include "client/connection/client_status.hpp"

#include <array>

namespace halfmq {

std::string_view to_string(ConnectionState state) {
  constexpr std::array kNames{"connected", "waiting", "refused", "closed"};
  return kNames.at(static_cast<std::size_t>(state));
}

ClientStatus client::status_of(const Status& standing) {
  if (standing) return {};
  const ErrorCode code = standing.error().code;
  if (code == ErrorCode::closed) return {ConnectionState::closed, standing.error()};
  return {code == ErrorCode::unavailable ? ConnectionState::waiting : ConnectionState::refused, standing.error()};
}

ClientStatus client::combined(const ClientStatus& one, const ClientStatus& other) {
  ClientStatus both = other.state > one.state ? other : one;
  for (const auto count : {&Statistics::stored, &Statistics::checks, &Statistics::received, &Statistics::acknowledged,
                           &Statistics::failed, &Statistics::failed_calls, &Statistics::lost_connections,
                           &Statistics::pending_calls, &Statistics::pending_bytes})
    both.statistics.*count = one.statistics.*count + other.statistics.*count;
  return both;
}

}  // namespace halfmq
