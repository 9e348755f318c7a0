#include "broker/settings/peer_settings.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <boost/asio/ip/udp.hpp>

#include "broker/server/listener.hpp"
#include "broker/settings/toml_file.hpp"
#include "cli/flags/flags.hpp"

namespace halfmq::broker {
namespace {

namespace ip = boost::asio::ip;

constexpr std::size_t kShortestKey = 16;
// A follower that is less than this behind is served from memory.
constexpr std::size_t kClusterCacheBytes = 32 * wire::kMiB;

// In the form that all nodes compare.
std::vector<std::string> normalised(const std::vector<std::string>& given) {
  std::vector<std::string> peers;
  for (const std::string& item : given) {
    const std::string text = boost::to_lower_copy(boost::trim_copy(item));
    const auto endpoint = wire::parse_endpoint(text);
    if (!endpoint || endpoint->port == 0 || !wire::is_peer_address(text))
      throw CLI::ValidationError("--peers", wire::in_quotes(item) + " is not HOST:PORT");
    if (endpoint->host == "0.0.0.0" || endpoint->host == "::")
      throw CLI::ValidationError("--peers", "no node can connect to " + text);
    if (std::ranges::count(peers, wire::to_string(*endpoint)) > 0)
      throw CLI::ValidationError("--peers", "has " + text + " twice");
    peers.push_back(wire::to_string(*endpoint));
  }
  if (peers.size() > kMaxNodes) throw CLI::ValidationError("--peers", fmt::format("has more than {} nodes", kMaxNodes));
  std::ranges::sort(peers);
  return peers;
}

// Empty if the name is unknown. Another node's may not exist until that node has started.
std::vector<ip::address> addresses_of(const std::string& host) {
  boost::asio::io_context loop;
  boost::system::error_code unknown;
  std::vector<ip::address> addresses;
  for (const auto& found : ip::tcp::resolver(loop).resolve(host, "0", unknown))
    addresses.push_back(found.endpoint().address());
  return addresses;
}

bool is_this_machine(const ip::address& address) {
  boost::asio::io_context loop;
  try {
    return ip::udp::socket(loop, ip::udp::endpoint(address, 0)).is_open();
  } catch (const boost::system::system_error&) {
    return false;
  }
}

bool leads_to(const std::string& peer, const wire::Endpoint& listen) {
  const wire::Endpoint endpoint = wire::parse_endpoint(peer).value_or(wire::Endpoint{});
  if (endpoint.port != listen.port) return false;
  const std::vector<ip::address> own = addresses_of(listen.host);
  return std::ranges::any_of(addresses_of(endpoint.host), [&](const ip::address& address) {
    return !own.empty() && (own.front().is_unspecified() ? is_this_machine(address) : own.front() == address);
  });
}

std::string own_address(const std::vector<std::string>& peers, const std::optional<wire::Endpoint>& advertised,
                        const wire::Endpoint& listen) {
  std::string named = boost::to_lower_copy(wire::to_string(advertised.value_or(listen)));
  if (std::ranges::count(peers, named) > 0) return named;
  if (advertised) throw CLI::ValidationError("--peer-advertise", named + " is not in --peers");
  std::vector<std::string> own;
  std::ranges::copy_if(peers, std::back_inserter(own), [&](const std::string& peer) { return leads_to(peer, listen); });
  if (own.size() == 1) return own.front();
  throw CLI::ValidationError("--peers",
                             fmt::format("must name this node once, and {} of its addresses lead to --peer-listen {}; "
                                         "behind NAT or a proxy, set --peer-advertise",
                                         own.size(), named));
}

net::Tls read_key(const std::string& path) {
  const std::string key = boost::trim_copy(read_text(path, true));
  if (key.size() < kShortestKey) {
    throw flags::BadUsage(fmt::format("the key in {} has fewer than {} characters; make one with: openssl rand -hex 32",
                                      path, kShortestKey));
  }
  return net::shared_key_tls(key);
}

bool is_beyond_loopback(const std::string& peer) {
  const auto addresses = addresses_of(wire::parse_endpoint(peer).value_or(wire::Endpoint{}).host);
  return addresses.empty() || !std::ranges::all_of(addresses, &ip::address::is_loopback);
}

}  // namespace

void resolve_peers(const PeerSettings& settings, ServerOptions& options) {
  if (settings.all.empty() && !options.peer_listen) return;
  if (settings.all.empty() || !options.peer_listen)
    throw CLI::ValidationError("--peers", "goes together with --peer-listen");
  ClusterOptions& cluster = options.engine.cluster;
  cluster.peers = normalised(settings.all);
  cluster.address = own_address(cluster.peers, settings.own, *options.peer_listen);

  if (!settings.key_file.empty()) {
    options.peer_tls = read_key(settings.key_file);
  } else if (!is_loopback("--peer-listen", *options.peer_listen) ||
             std::ranges::any_of(cluster.peers, is_beyond_loopback)) {
    throw flags::BadUsage("beyond loopback, anyone could join the cluster and read everything; set --peer-key-file");
  }

  // With another value for one of these, a node that became the leader would delete or give away what the others keep.
  const Retention& retention = options.engine.core.retention;
  cluster.settings = {{"--retention", flags::format_duration(retention.messages)},
                      {"--keep-outcomes", flags::format_duration(retention.outcomes)},
                      {"--users-file", options.credentials.users ? "set" : "not set"}};
  options.engine.log.cache_bytes = kClusterCacheBytes;
}

}  // namespace halfmq::broker
