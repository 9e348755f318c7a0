// Converts socket addresses for RocketMQ clients, and for counting failed sign-ins.
#pragma once

#include <fmt/format.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <boost/asio/ip/network_v6.hpp>
#include "broker/protocols/rocketmq/codec/host_address.hpp"
#include "proto/endpoint.hpp"

namespace halfmq::broker {

[[nodiscard]] inline rocketmq::HostAddress host_address_of(const boost::asio::ip::tcp::endpoint& endpoint) {
  namespace ip = boost::asio::ip;
  ip::address address = endpoint.address();
  if (address.is_v6() && address.to_v6().is_v4_mapped()) address = ip::make_address_v4(ip::v4_mapped, address.to_v6());
  return {wire::to_string({address.to_string(), endpoint.port()}), address.is_v4() ? address.to_v4().to_uint() : 0,
          endpoint.port()};
}

// The key under which failed sign-ins are counted. For IPv6 it is the /64 network, since one host can use all of that.
[[nodiscard]] inline std::string source_of(const boost::asio::ip::tcp::endpoint& peer) {
  const std::uint32_t ipv4 = host_address_of(peer).ipv4;
  if (ipv4 != 0 || !peer.address().is_v6()) return std::to_string(ipv4);
  return boost::asio::ip::make_network_v6(peer.address().to_v6(), 64).network().to_string();
}

// Routes carry the advertised name as it is. Message ids have room only for an IPv4 address, so the name is also
// resolved. Throws if that fails.
[[nodiscard]] inline rocketmq::HostAddress advertised_address(boost::asio::io_context& loop,
                                                              const wire::Endpoint& advertised) {
  rocketmq::HostAddress address{.address = wire::to_string(advertised), .port = advertised.port};
  boost::system::error_code error;
  for (const auto& found : boost::asio::ip::tcp::resolver(loop).resolve(advertised.host, "0", error)) {
    if (found.endpoint().address().is_unspecified())
      throw std::runtime_error(fmt::format("cannot advertise {}: no client can connect to that", address.address));
    if (address.ipv4 == 0) address.ipv4 = host_address_of(found.endpoint()).ipv4;
  }
  if (error) throw std::runtime_error(fmt::format("cannot advertise {}: {}", address.address, error.message()));
  return address;
}

}  // namespace halfmq::broker
