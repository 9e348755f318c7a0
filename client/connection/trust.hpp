#pragma once

#include <filesystem>

#include "halfmq/connection.hpp"
#include "proto/net/stream.hpp"

namespace halfmq::client {

// The authorities that a client trusts. It follows their file, so that a running client survives a new authority.
class Trust {
 public:
  Trust() = default;
  // Throws if the authorities cannot be read.
  explicit Trust(const ConnectionOptions& options) : file_(options.tls_ca), version_(version_of_file()) {
    if (options.tls || !file_.empty()) tls_ = net::client_tls(file_);
  }

  // For the next connection. Null unless the options ask for TLS.
  [[nodiscard]] net::Tls tls() try {
    if (const Version version = version_of_file(); version != version_) {
      tls_ = net::client_tls(file_);
      version_ = version;
    }
    return tls_;
  } catch (const std::runtime_error&) {
    return tls_;  // The file is probably being replaced, and the next connection reads it again.
  }

 private:
  using Version = std::pair<std::filesystem::file_time_type, std::uintmax_t>;

  // Reading a large bundle for each attempt would slow a failover.
  [[nodiscard]] Version version_of_file() const {
    std::error_code absent;
    return {std::filesystem::last_write_time(file_, absent), std::filesystem::file_size(file_, absent)};
  }

  std::string file_;
  Version version_;
  net::Tls tls_;
};

}  // namespace halfmq::client
