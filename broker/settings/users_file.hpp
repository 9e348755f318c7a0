#pragma once

#include <string>

#include "broker/access/caller.hpp"

namespace halfmq::broker {

// Reads the users file. Throws with the line and the cause, and never quotes a password.
[[nodiscard]] Users read_users(const std::string& path);

}  // namespace halfmq::broker
