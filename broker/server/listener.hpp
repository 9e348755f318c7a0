#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <functional>
#include <string>

#include "proto/endpoint.hpp"

namespace halfmq::broker {

// Throws, with the cause, if the host is unknown. `flag` is the setting that the address came from.
[[nodiscard]] bool is_loopback(const std::string& flag, const wire::Endpoint& address);

// Accepts the connections to one port.
class Listener {
 public:
  struct Callbacks {
    std::function<bool()> has_room;
    std::function<void(boost::asio::ip::tcp::socket)> accepted;
  };

  // Throws, with the cause, if it cannot listen there.
  Listener(boost::asio::io_context& loop, const std::string& flag, const wire::Endpoint& address,
           bool reuses_address = true);

  [[nodiscard]] wire::Endpoint endpoint() const;
  void start(Callbacks callbacks);
  void close() { acceptor_.close(); }

 private:
  void accept();
  void accept_later(const std::string& cause);

  boost::asio::ip::tcp::acceptor acceptor_;
  boost::asio::steady_timer pause_;
  Callbacks callbacks_;
  std::chrono::steady_clock::time_point next_warning_;
};

}  // namespace halfmq::broker
