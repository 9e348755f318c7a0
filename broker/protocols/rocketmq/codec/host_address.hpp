#pragma once

#include <cstdint>
#include <string>

namespace halfmq::broker::rocketmq {

// One end of a connection. Message ids and records have room for IPv4 alone in a form that every client reads.
struct HostAddress {
  std::string address;     // HOST:PORT
  std::uint32_t ipv4 = 0;  // Zero if it has none.
  std::uint16_t port = 0;
};

}  // namespace halfmq::broker::rocketmq
