#include "broker/server/tunnel.hpp"

#include "proto/limits.hpp"

namespace halfmq::broker {
namespace {

using boost::system::error_code;

constexpr std::size_t kSmallestBuffer = 4 * wire::kKiB;
constexpr std::size_t kLargestBuffer = 64 * wire::kKiB;

}  // namespace

Tunnel::Tunnel(std::shared_ptr<net::Stream> client, std::shared_ptr<net::Stream> leader, bool resets_client,
               Closed closed)
    : client_(std::move(client)),
      leader_(std::move(leader)),
      resets_client_(resets_client),
      closed_(std::move(closed)),
      linger_(client_->socket().get_executor()) {}

void Tunnel::start(const std::string& early) {
  up_.buffer = early;
  write(up_, early.size());
  read(down_);
}

void Tunnel::read(Direction& direction) {
  direction.buffer.resize(std::max(direction.buffer.size(), kSmallestBuffer));
  direction.from.read_some(direction.buffer,
                           [self = shared_from_this(), &direction](error_code error, std::size_t bytes) {
                             if (error) return self->end(direction);
                             self->write(direction, self->is_draining_ && &direction == &self->up_ ? 0 : bytes);
                           });
}

// A failed write ends nothing. The side that has gone ends its own direction, once its last words have been passed on.
void Tunnel::write(Direction& direction, std::size_t bytes) {
  const auto then = [self = shared_from_this(), &direction, bytes](error_code, std::size_t) {
    if (bytes == direction.buffer.size()) direction.buffer.resize(std::min(2 * bytes, kLargestBuffer));
    self->read(direction);
  };
  direction.to.write({boost::asio::buffer(direction.buffer, bytes)}, then);
}

// Closing with input unread would reset the connection, and the client could lose the last replies.
void Tunnel::end(Direction& direction) {
  if (++ended_ == 2 || !closed_) return close();
  if (resets_client_ && &direction == &down_ && !is_draining_) return close_after(std::chrono::milliseconds(20));
  error_code ignored;
  std::ignore = direction.to.socket().shutdown(boost::asio::socket_base::shutdown_send, ignored);
  if (!is_draining_) close_after(std::chrono::seconds(1));
}

void Tunnel::drain() {
  is_draining_ = true;
  close_after(std::chrono::milliseconds(100));
}

void Tunnel::close_after(std::chrono::milliseconds delay) {
  linger_.expires_after(delay);
  linger_.async_wait([self = shared_from_this()](error_code) { self->close(); });
}

void Tunnel::close() {
  client_->close();
  leader_->close();
  linger_.cancel();
  if (closed_) std::exchange(closed_, nullptr)(shared_from_this());
}

}  // namespace halfmq::broker
