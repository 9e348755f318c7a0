#pragma once

#include <boost/asio/io_context.hpp>
#include <set>

#include "broker/engine/engine.hpp"
#include "broker/server/credentials.hpp"
#include "broker/server/peer_network.hpp"
#include "broker/server/tunnel.hpp"

namespace halfmq::broker {

// A client's connection that has no session yet.
struct Arrival {
  std::shared_ptr<net::Stream> stream;
  peer::Client client;
  std::string early;  // What has been read from it so far.
};

// Decides where each new client goes, so that any node can take any client. The leader serves it. Another node answers
// what is about itself, and tunnels the rest to the leader. During an election the client waits here.
class Lobby {
 public:
  struct Callbacks {
    std::function<void(Arrival)> serve;
    std::function<Caller(const peer::Client&)> caller;
  };

  // `credentials` must outlive this. A change applies to the clients that connect afterwards.
  Lobby(boost::asio::io_context& loop, Engine& engine, PeerNetwork& network, const Credentials& credentials,
        Callbacks callbacks)
      : loop_(loop), engine_(engine), network_(network), credentials_(credentials), callbacks_(std::move(callbacks)) {}

  void admit(boost::asio::ip::tcp::socket socket, peer::Client client);
  // Closes the tunnels if the leader has changed. Their clients connect again.
  void follow_leader();
  void drain();

  // How many sockets it holds.
  [[nodiscard]] std::size_t sockets() const { return guests_.size() + 2 * tunnels_.size(); }

 private:
  struct Guest;
  using GuestPtr = std::shared_ptr<Guest>;

  void route(const GuestPtr& guest);
  void read_more(const GuestPtr& guest);
  void wait(const GuestPtr& guest);
  void dial_leader(const GuestPtr& guest, const std::string& address);
  void open_tunnel(const GuestPtr& guest);
  void give_up(const GuestPtr& guest);
  void say_and_close(const GuestPtr& guest, std::string last_words);
  void close_after(const GuestPtr& guest, std::chrono::seconds limit);
  // Takes the guest out of the lobby. Its connection ends unless somebody keeps the result.
  Arrival remove(const GuestPtr& guest);

  boost::asio::io_context& loop_;
  Engine& engine_;
  PeerNetwork& network_;
  const Credentials& credentials_;
  Callbacks callbacks_;
  std::set<GuestPtr> guests_;
  std::set<std::shared_ptr<Tunnel>> tunnels_;
  std::pair<std::string, std::uint64_t> leader_;  // Its address and its term.
};

}  // namespace halfmq::broker
