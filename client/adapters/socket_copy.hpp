#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "halfmq/sql_result.hpp"

namespace halfmq::client {

// Lets another thread end a driver's connection. The driver may close its own descriptor at any moment, and that number
// may then be another socket's.
class SocketCopy {
 public:
  explicit SocketCopy(int socket) : descriptor_(::fcntl(socket, F_DUPFD_CLOEXEC, 0)) {
    if (descriptor_ < 0) throw SqlError("cannot connect: too many open files");
  }
  SocketCopy(const SocketCopy&) = delete;
  SocketCopy& operator=(const SocketCopy&) = delete;
  ~SocketCopy() { ::close(descriptor_); }

  void shut_down() const noexcept { ::shutdown(descriptor_, SHUT_RDWR); }

 private:
  int descriptor_;
};

}  // namespace halfmq::client
