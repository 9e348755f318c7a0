#include "broker/server/connection.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/post.hpp>

namespace halfmq::broker {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr std::chrono::seconds kLinger{1};

}  // namespace

Connection::Connection(std::shared_ptr<net::Stream> stream, std::string early, std::shared_ptr<void> term,
                       Callbacks callbacks)
    : term_(std::move(term)),
      stream_(std::move(stream)),
      early_(std::move(early)),
      timer_(socket_.get_executor()),
      callbacks_(std::move(callbacks)) {}

void Connection::start(const Open& open) {
  session_ = open([this] { pump_soon(); });
  peer_ = session_->caller().origin().address;
  await_sign_in();
  read();
}

void Connection::cut() {
  error_code ignored;
  std::ignore = socket_.close(ignored);
  timer_.cancel();
}

void Connection::close() {
  if (!socket_.is_open()) return;
  cut();
  session_->disconnected();
  callbacks_.closed(shared_from_this());
  callbacks_.needs_advance();
}

void Connection::close_if_hoarding() {
  if (!session_->is_hoarding()) return;
  spdlog::warn("closing the connection of {}: it has stalled while it holds memory that others wait for", peer_);
  close();
}

void Connection::pump_soon() {
  if (!socket_.is_open() || std::exchange(pump_posted_, true)) return;
  asio::post(socket_.get_executor(), [self = shared_from_this()] {
    self->pump_posted_ = false;
    self->pump();
  });
}

void Connection::pump() {
  if (!socket_.is_open() || hanging_up_) return;
  if (!writing_ && session_->has_output()) write();
  callbacks_.needs_advance();  // Posted first, so that it runs before any further turn of this connection.
  const auto start = std::chrono::steady_clock::now();
  session_->poll();
  callbacks_.turn_ended(std::chrono::steady_clock::now() - start);
  if (!writing_ && session_->has_output()) write();

  if (!writing_ && session_->finished()) return hang_up();
  if (!reading_ && session_->wants_input()) read();
}

void Connection::read() {
  reading_ = true;
  auto then = [self = shared_from_this()](error_code error, std::size_t bytes) {
    self->reading_ = false;
    if (error || !self->socket_.is_open()) return self->close();
    if (self->hanging_up_) return self->discard_input();
    self->heard_ = true;
    self->session_->received(bytes);
    self->pump();
  };
  const std::span<char> space = session_->input_space();
  if (early_.empty()) return stream_->read_some(space, std::move(then));
  const std::size_t bytes = early_.copy(space.data(), space.size());
  early_.erase(0, bytes);
  asio::post(socket_.get_executor(), [then, bytes] { then({}, bytes); });
}

void Connection::write() {
  writing_ = true;
  std::vector<asio::const_buffer> buffers;
  for (const std::string_view part : session_->next_output()) buffers.push_back(asio::buffer(part));
  stream_->write(buffers, [self = shared_from_this()](error_code error, std::size_t bytes) {
    self->writing_ = false;
    self->session_->sent(bytes);
    if (error) return self->close();
    self->pump();
  });
}

// Closing with input unread would reset the connection, and the client could lose the last replies.
void Connection::hang_up() {
  hanging_up_ = true;
  if (!session_->complaint().empty()) spdlog::warn("closing the connection of {}: {}", peer_, session_->complaint());
  error_code ignored;
  std::ignore = socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  if (!reading_) discard_input();
  timer_.expires_after(kLinger);
  timer_.async_wait([self = shared_from_this()](error_code cancelled) {
    if (!cancelled) self->close();
  });
}

void Connection::discard_input() {
  discarded_.resize(64 * wire::kKiB);
  socket_.async_read_some(asio::buffer(discarded_), [self = shared_from_this()](error_code error, std::size_t) {
    error ? self->close() : self->discard_input();
  });
}

void Connection::await_sign_in() {
  timer_.expires_after(session_->sign_in_limit());
  timer_.async_wait([self = shared_from_this()](error_code cancelled) {
    if (cancelled || self->hanging_up_ || !self->socket_.is_open()) return;
    self->watch_for_silence();
    if (self->session_->has_signed_in()) return;
    const std::string reason =
        fmt::format("the client has not signed in within {} s", self->session_->sign_in_limit().count());
    if (self->session_->minds_silence()) spdlog::warn("closing the connection of {}: {}", self->peer_, reason);
    self->session_->drain(reason);
  });
}

void Connection::watch_for_silence() {
  timer_.expires_after(session_->silence_limit());
  timer_.async_wait([self = shared_from_this()](error_code cancelled) {
    if (cancelled || self->hanging_up_ || !self->socket_.is_open()) return;
    // A client that waits for the broker to read on is not silent.
    if (std::exchange(self->heard_, false) || (!self->reading_ && !self->writing_)) return self->watch_for_silence();
    if (self->session_->minds_silence())
      spdlog::warn("closing the connection of {}: nothing was read from it for {} s", self->peer_,
                   self->session_->silence_limit().count());
    self->close();
  });
}

}  // namespace halfmq::broker
