#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "broker/protocols/protocol.hpp"
#include "proto/net/stream.hpp"

namespace halfmq::broker {

// Moves bytes between one socket and its protocol.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  struct Callbacks {
    std::function<void()> needs_advance;
    std::function<void(const std::shared_ptr<Connection>&)> closed;
    std::function<void(std::chrono::steady_clock::duration)> turn_ended;
  };

  using Open = std::function<std::shared_ptr<Protocol>(Protocol::Changed)>;

  // `early` is what has been read from the stream already. `term` keeps the current leader alive, and is released only
  // after the session has been destroyed.
  Connection(std::shared_ptr<net::Stream> stream, std::string early, std::shared_ptr<void> term, Callbacks callbacks);
  void start(const Open& open);

  [[nodiscard]] const Caller& caller() const { return session_->caller(); }

  // Sends the replies that the client is owed, then closes.
  void drain(const std::string& reason) { session_->drain(reason); }
  void close();
  // Closes the socket without telling the core, since its leader is about to go. Held replies are never sent.
  void cut();
  // Closes the connection if it holds memory that others wait for, and its client has stalled.
  void close_if_hoarding();
  // Destroys the session. Call it once the event loop has stopped, before the engine is destroyed.
  void abandon() { session_.reset(); }

 private:
  void pump_soon();
  void pump();
  void read();
  void write();
  void hang_up();
  void discard_input();
  void await_sign_in();
  void watch_for_silence();

  std::shared_ptr<void> term_;
  std::shared_ptr<net::Stream> stream_;
  boost::asio::ip::tcp::socket& socket_ = stream_->socket();
  std::string early_;
  boost::asio::steady_timer timer_;
  Callbacks callbacks_;
  std::string peer_;
  std::shared_ptr<Protocol> session_;
  std::string discarded_;
  bool pump_posted_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool heard_ = false;
  bool hanging_up_ = false;
};

}  // namespace halfmq::broker
