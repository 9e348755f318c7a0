#pragma once

#include <boost/asio/io_context.hpp>
#include <map>
#include <set>

#include "broker/raft/frame.hpp"
#include "proto/net/stream.hpp"

namespace halfmq::broker {

// The connections between nodes. Each carries frames one way only, and a node keeps two to each peer: one for batches,
// and one for everything else. A frame that cannot be sent soon is dropped, and Raft sends it again.
class PeerNetwork final : public Network {
 public:
  struct Callbacks {
    std::function<void(PeerFrame)> received;
    std::function<void(const std::string& address)> lost;
    // The frame asks for a tunnel. Nothing that follows it has been read.
    std::function<void(const peer::Frame&, std::shared_ptr<net::Stream>)> tunnel;
  };

  // With `tls`, a peer has to know the same key.
  PeerNetwork(boost::asio::io_context& loop, net::Tls tls, Callbacks callbacks)
      : loop_(loop), tls_(std::move(tls)), callbacks_(std::move(callbacks)) {}

  void send(const std::string& address, PeerFrame frame) override;
  // Connects the stream to a peer. The address that its name had last is used, so that a slow lookup delays no
  // failover.
  void dial(net::Stream& stream, const std::string& address, net::Stream::Done done);
  void accept(boost::asio::ip::tcp::socket socket);
  [[nodiscard]] std::size_t connections() const { return inbound_; }

 private:
  class Outbound;
  class Inbound;

  struct Lookup {
    std::vector<std::string> hosts;  // As numbers. None until the name has been found.
    std::size_t turn = 0;
    bool is_under_way = false;
  };

  // A peer that is refused dials again and again.
  void warn_now_and_then(const std::string& line);

  boost::asio::io_context& loop_;
  net::Tls tls_;
  Callbacks callbacks_;
  std::map<std::pair<std::string, bool>, std::shared_ptr<Outbound>> outbound_;  // By address, and whether for batches.
  std::map<std::string, const Inbound*> newest_;  // The connection on which each peer has last introduced itself.
  std::size_t inbound_ = 0;
  boost::asio::ip::tcp::resolver resolver_{loop_};
  std::map<std::string, Lookup> lookups_;  // By name.
  std::map<std::string, std::chrono::steady_clock::time_point> warned_at_;
};

}  // namespace halfmq::broker
