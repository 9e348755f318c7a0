#include "testing/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>
#include <tuple>

namespace halfmq::harness {
namespace {

sockaddr_in loopback(const std::string& address) {
  const auto port = static_cast<std::uint16_t>(std::stoi(address.substr(address.rfind(':') + 1)));
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int new_socket() {
  const int descriptor = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  return descriptor;
}

}  // namespace

Socket::Socket(int descriptor) : descriptor_(descriptor) {
  const int on = 1;
  ::setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Socket::Socket(const std::string& address) : Socket(new_socket()) {
  const sockaddr_in peer = loopback(address);
  std::ignore = ::connect(descriptor_, reinterpret_cast<const sockaddr*>(&peer), sizeof peer);
}

Socket::~Socket() { ::close(descriptor_); }

void Socket::write(std::string_view bytes) const { ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

std::string Socket::read() const {
  std::array<char, 65536> buffer{};
  const auto bytes = ::recv(descriptor_, buffer.data(), buffer.size(), 0);
  return {buffer.data(), bytes > 0 ? static_cast<std::size_t>(bytes) : 0};
}

ReservedPort::ReservedPort() : socket_(new_socket()) {
  const int on = 1;
  sockaddr_in local = loopback(":0");
  socklen_t size = sizeof local;
  auto* name = reinterpret_cast<sockaddr*>(&local);
  if (::setsockopt(descriptor(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(descriptor(), name, size) != 0 || ::getsockname(descriptor(), name, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot reserve a port");
  }
  address_ = "127.0.0.1:" + std::to_string(ntohs(local.sin_port));
}

}  // namespace halfmq::harness
