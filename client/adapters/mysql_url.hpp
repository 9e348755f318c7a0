// Boost.URL could parse these URLs, but it is a compiled library, and would tie applications to our version of Boost.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace halfmq::client {

// The decoded parts of mysql://user:password@host:port/database?name=value.
struct MySqlUrl {
  // Throws SqlError, whose text never holds the password.
  explicit MySqlUrl(const std::string& text);

  std::string user;
  std::string password;
  std::string host;
  std::uint16_t port = 0;  // Zero if it has none.
  std::string database;
  std::map<std::string, std::string> parameters;
};

}  // namespace halfmq::client
