#pragma once

#include <string>
#include <string_view>

namespace halfmq::harness {

// A blocking TCP socket on 127.0.0.1.
class Socket {
 public:
  // Connects. If that is refused, the first read says so.
  explicit Socket(const std::string& address);
  explicit Socket(int descriptor);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  void write(std::string_view bytes) const;
  // Empty once the peer has closed.
  [[nodiscard]] std::string read() const;

 private:
  int descriptor_;
};

// A free port, which the kernel gives to nobody else while this lives. A server that asks for it by number can still
// listen on it, and until one does, connections are refused.
class ReservedPort {
 public:
  ReservedPort();

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }

 private:
  Socket socket_;
  std::string address_;
};

}  // namespace halfmq::harness
