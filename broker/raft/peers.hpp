#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/core/common/host.hpp"
#include "proto/peer.pb.h"

namespace halfmq::broker {

// What this node has heard from the others, and whether it will work with them.
class Peers {
 public:
  struct Peer {
    std::uint64_t id = 0;
    std::uint64_t cluster = 0;
    peer::Presence presence;
    std::optional<Duration> heard_at;  // By Host::elapsed(). Nothing once its connection has been reset.
    std::string problem;               // Why it is refused.
    bool is_clock_off = false;
  };

  // `others` are the other nodes' addresses. A node that is silent for longer than `patience` counts as unreachable.
  Peers(const std::vector<std::string>& others, Host& host, Duration patience);

  // Takes a Presence. `own` is the one that this node would send. Returns whether the peer was out of reach until now.
  bool hear(const peer::Frame& frame, const peer::Frame& own);
  void lost(const std::string& address);
  // Whether a frame of another kind is from a node that has introduced itself, and has not been refused.
  [[nodiscard]] bool accepts(const peer::Frame& frame, std::uint64_t own_cluster) const;

  [[nodiscard]] const std::map<std::string, Peer>& all() const { return peers_; }  // By address.
  [[nodiscard]] bool is_heard(const Peer& peer) const {
    return peer.heard_at && host_.elapsed() - *peer.heard_at < patience_;
  }
  [[nodiscard]] bool is_reachable(const Peer& peer) const { return is_heard(peer) && peer.problem.empty(); }
  // Null if no node that is not refused has that id.
  [[nodiscard]] const std::string* address_of(std::uint64_t id) const;

 private:
  void check_clock(const std::string& address, Peer& peer);

  Host& host_;
  Duration patience_;
  std::map<std::string, Peer> peers_;
  std::set<std::string> strangers_;  // Those that have been warned of.
};

}  // namespace halfmq::broker
