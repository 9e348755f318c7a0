#pragma once

#include <optional>

#include "broker/access/caller.hpp"
#include "proto/net/stream.hpp"

namespace halfmq::broker {

// What a broker reads from its users file and its TLS files, at the start and on each SIGHUP.
struct Credentials {
  std::optional<Users> users;
  net::Tls tls;
  net::Tls rocketmq_tls;  // Apart from the other, or browsers would choose HTTP/2 for the admin page.
};

}  // namespace halfmq::broker
