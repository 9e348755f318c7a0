// A TCP connection that may speak TLS. The only user of OpenSSL's sockets, in the broker and in the SDKs.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "proto/endpoint.hpp"

namespace boost::asio::ssl {
class context;  // NOLINT(readability-identifier-naming): Asio names it.
}

namespace halfmq::net {

class Dialler;
using Tls = std::shared_ptr<boost::asio::ssl::context>;

// server_tls() and client_tls() take PEM files, allow TLS 1.2 and later, and throw with the cause.
[[nodiscard]] Tls server_tls(const std::string& certificate_chain, const std::string& key);
// When a server's own certificate expires.
[[nodiscard]] std::chrono::sys_seconds expiry_of(const Tls& tls);
// For a server with a new key, and a certificate that names nobody. It encrypts, and proves nothing.
[[nodiscard]] Tls self_signed_tls();
// Makes a server choose HTTP/2 if a client offers it. gRPC clients insist on that.
void offer_http2(const Tls& tls);
// Trusts the system's authorities if `authorities` is empty.
[[nodiscard]] Tls client_tls(const std::string& authorities);

// TLS 1.3 between two parties that know the same secret, for either end. It needs no certificate.
[[nodiscard]] Tls shared_key_tls(std::string_view secret);

// A socket, with or without TLS. One read and one write can be under way at a time, and the stream must outlive them.
class Stream {
 public:
  using Done = std::function<void(boost::system::error_code, std::size_t)>;

  explicit Stream(boost::asio::ip::tcp::socket socket);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  [[nodiscard]] boost::asio::ip::tcp::socket& socket() { return socket_; }
  [[nodiscard]] bool is_encrypted() const { return secured_ != nullptr; }

  // For a server: performs the TLS handshake if the client's first byte starts one, and otherwise stays unencrypted.
  void accept(const Tls& tls, Done done);
  // For a client. `tls` may be null. With it, this fails unless the server's certificate is trusted, and is for that
  // host. Each `turn` prefers another of the host's addresses.
  void connect(const wire::Endpoint& server, const Tls& tls, Done done, std::size_t turn = 0);
  // Ends whatever is under way, connect() included.
  void close();
  // Why the server's certificate was rejected. Empty if it was not.
  [[nodiscard]] std::string distrust() const;

  void read_some(std::span<char> space, Done done);
  void write(const std::vector<boost::asio::const_buffer>& buffers, Done done);

 private:
  struct Secured;

  void secure(const Tls& tls, const std::string& host, Done done);

  boost::asio::ip::tcp::socket socket_;
  std::unique_ptr<Secured> secured_;
  std::weak_ptr<Dialler> dialler_;
  char first_byte_ = 0;
  bool is_closed_ = false;
};

}  // namespace halfmq::net
