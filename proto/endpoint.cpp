#include "proto/endpoint.hpp"

#include <boost/algorithm/string.hpp>
#include <charconv>

namespace halfmq::wire {

std::optional<Endpoint> parse_endpoint(std::string_view text) {
  const auto colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;

  auto host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string_view::npos) {
    return std::nullopt;
  }

  const auto digits = text.substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (host.empty() || error != std::errc{} || end != digits.end()) return std::nullopt;
  return Endpoint{std::string(host), port};
}

std::vector<Endpoint> parse_endpoints(std::string_view text) {
  std::vector<std::string> items;
  boost::split(items, text, [](char next) { return next == ','; });
  std::vector<Endpoint> endpoints;
  for (const std::string& item : items) {
    auto endpoint = parse_endpoint(boost::trim_copy(item));
    if (!endpoint) return {};
    endpoints.push_back(std::move(*endpoint));
  }
  return endpoints;
}

std::string to_string(const Endpoint& endpoint) {
  const bool ipv6 = endpoint.host.find(':') != std::string::npos;
  return (ipv6 ? "[" + endpoint.host + "]" : endpoint.host) + ":" + std::to_string(endpoint.port);
}

bool is_peer_address(std::string_view text) {
  constexpr std::size_t kLongest = 261;
  return !text.empty() && text.size() <= kLongest &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:[]%") == std::string_view::npos;
}

}  // namespace halfmq::wire
