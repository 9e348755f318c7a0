#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace halfmq::wire {

// Where a broker listens.
struct Endpoint {
  std::string host;
  std::uint16_t port = 0;

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

// Reads HOST:PORT, with an IPv6 address in brackets. Does not resolve the host.
[[nodiscard]] std::optional<Endpoint> parse_endpoint(std::string_view text);

// Reads one or more of them, with commas and any blanks in between. Empty if one is wrong.
[[nodiscard]] std::vector<Endpoint> parse_endpoints(std::string_view text);

[[nodiscard]] std::string to_string(const Endpoint& endpoint);

// Whether the text is short, and has only characters of names and addresses. It then needs no escaping anywhere.
[[nodiscard]] bool is_peer_address(std::string_view text);

}  // namespace halfmq::wire
