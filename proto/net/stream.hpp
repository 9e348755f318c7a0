// A TCP connection that may speak TLS. The only user of OpenSSL's sockets, in the broker and in the SDKs.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace boost::asio::ssl {
class context;  // NOLINT(readability-identifier-naming): Asio names it.
}

namespace halfmq::net {

using Tls = std::shared_ptr<boost::asio::ssl::context>;

// Both take PEM files, allow TLS 1.2 and later, and throw with the cause.
[[nodiscard]] Tls server_tls(const std::string& certificate_chain, const std::string& key);
// Trusts the system's authorities if `authorities` is empty.
[[nodiscard]] Tls client_tls(const std::string& authorities);

// One read and one write can be under way at a time. It must outlive them.
class Stream {
 public:
  using Done = std::function<void(boost::system::error_code, std::size_t)>;

  explicit Stream(boost::asio::ip::tcp::socket socket);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  [[nodiscard]] boost::asio::ip::tcp::socket& socket() { return socket_; }
  [[nodiscard]] bool is_encrypted() const { return secured_ != nullptr; }

  // Shakes hands if the client's first byte asks for that.
  void accept(const Tls& tls, Done done);
  // Fails unless the server's certificate is trusted, and is for `host`.
  void secure(const Tls& tls, const std::string& host, Done done);
  // Why the server's certificate was rejected. Empty if it was not.
  [[nodiscard]] std::string distrust() const;

  void read_some(std::span<char> space, Done done);
  void write(const std::vector<boost::asio::const_buffer>& buffers, Done done);

 private:
  struct Secured;

  boost::asio::ip::tcp::socket socket_;
  std::unique_ptr<Secured> secured_;
  char first_byte_ = 0;
};

}  // namespace halfmq::net
