#pragma once

#include <cstdint>
#include <string>

namespace halfmq::broker::rocketmq {

// One end of a connection. Message ids and records carry only IPv4, the one form that every client can read.
struct HostAddress {
  std::string address;     // HOST:PORT
  std::uint32_t ipv4 = 0;  // Zero if the host has no IPv4 address.
  std::uint16_t port = 0;
};

}  // namespace halfmq::broker::rocketmq
