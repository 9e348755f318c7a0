#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <list>
#include <memory>
#include <vector>

namespace halfmq::net {

// Connects to the first of a name's addresses that answers, as in RFC 8305: each gets a short start on the next.
class Dialler : public std::enable_shared_from_this<Dialler> {
 public:
  using Socket = boost::asio::ip::tcp::socket;
  // The socket is null after an error.
  using Done = std::function<void(boost::system::error_code, Socket*)>;

  // There must be at least one address.
  Dialler(const boost::asio::any_io_executor& executor, std::vector<boost::asio::ip::tcp::endpoint> addresses,
          Done done)
      : addresses_(std::move(addresses)), done_(std::move(done)), timer_(executor) {}

  void dial_next() {
    if (!done_ || sockets_.size() == addresses_.size()) return;
    const auto& address = addresses_[sockets_.size()];
    Socket& socket = sockets_.emplace_back(timer_.get_executor());
    socket.async_connect(address, [self = shared_from_this(), &socket](boost::system::error_code error) {
      if (!error) return self->finish(error, &socket);
      ++self->failures_ == self->addresses_.size() ? self->finish(error, nullptr) : self->dial_next();
    });
    timer_.expires_after(kHeadStart);
    timer_.async_wait([self = shared_from_this()](boost::system::error_code cancelled) {
      if (!cancelled) self->dial_next();
    });
  }

  // Makes the attempts fail, and starts no more.
  void cancel() {
    addresses_.resize(sockets_.size());
    timer_.cancel();
    boost::system::error_code ignored;
    for (Socket& socket : sockets_) std::ignore = socket.close(ignored);
  }

 private:
  static constexpr std::chrono::milliseconds kHeadStart{250};

  void finish(boost::system::error_code error, Socket* socket) {
    if (done_) std::exchange(done_, nullptr)(error, socket);
    cancel();
  }

  std::vector<boost::asio::ip::tcp::endpoint> addresses_;
  Done done_;
  boost::asio::steady_timer timer_;
  std::list<Socket> sockets_;
  std::size_t failures_ = 0;
};

}  // namespace halfmq::net
