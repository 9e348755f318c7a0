#pragma once

#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <memory>

#include "proto/net/stream.hpp"

namespace halfmq::broker {

// Copies bytes both ways between a client and the leader, until either side closes.
class Tunnel : public std::enable_shared_from_this<Tunnel> {
 public:
  using Closed = std::function<void(const std::shared_ptr<Tunnel>&)>;

  // With `resets_client`, the client gets no orderly end before its socket is closed, which is set to send a reset.
  Tunnel(std::shared_ptr<net::Stream> client, std::shared_ptr<net::Stream> leader, bool resets_client, Closed closed);

  // `early` is what has been read from the client already.
  void start(const std::string& early);
  // Passes on no more requests, and closes once the replies to the earlier ones have had time to pass.
  void drain();
  void close();

 private:
  struct Direction {
    net::Stream& from;
    net::Stream& to;
    std::string buffer;
  };

  void read(Direction& direction);
  void write(Direction& direction, std::size_t bytes);
  void end(Direction& direction);
  void close_after(std::chrono::milliseconds delay);

  std::shared_ptr<net::Stream> client_;
  std::shared_ptr<net::Stream> leader_;
  bool resets_client_;
  Closed closed_;
  boost::asio::steady_timer linger_;
  Direction up_{*client_, *leader_};
  Direction down_{*leader_, *client_};
  int ended_ = 0;
  bool is_draining_ = false;
};

}  // namespace halfmq::broker
