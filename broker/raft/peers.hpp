#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker/core/common/host.hpp"
#include "proto/peer.pb.h"

namespace halfmq::broker {

// Who the other nodes are, what this node has heard from them, and whether it will work with them.
//
// The peers are the nodes in --peers and the cluster's members, less those that have been removed. A node that is
// neither becomes a peer by introducing itself with a longer list, which is how a cluster grows.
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

  static constexpr auto kListSetting = "--peers";

  // `listed` is --peers. A node that is silent for longer than `patience` counts as unreachable.
  Peers(std::string own_address, std::vector<std::string> listed, Host& host, Duration patience);

  // Takes the members that are known to be committed, and forgets the nodes that have left or given up. Call it often.
  void follow(const record::Members& members);
  [[nodiscard]] const record::Members& members() const { return members_; }

  // Takes a Presence. `own` is the one that this node would send. Returns whether the peer was out of reach until now.
  bool hear(const peer::Frame& frame, const peer::Frame& own);
  void lost(const std::string& address);
  // Whether a frame of another kind is from a node that has introduced itself, and has not been refused.
  [[nodiscard]] bool accepts(const peer::Frame& frame, std::uint64_t own_cluster) const;

  [[nodiscard]] const std::map<std::string, Peer>& all() const { return peers_; }  // By address.
  // The peers, and the refused strangers, which should hear from this node so that they can tell why. With each
  // address comes the reason why that node is refused, if it is.
  [[nodiscard]] std::map<std::string, std::string> audience() const;
  [[nodiscard]] bool is_heard(const Peer& peer) const {
    return peer.heard_at && host_.elapsed() - *peer.heard_at < patience_;
  }
  [[nodiscard]] bool is_reachable(const Peer& peer) const { return is_heard(peer) && peer.problem.empty(); }
  [[nodiscard]] bool is_reachable(const std::string& address) const {
    return peers_.contains(address) && is_reachable(peers_.at(address));
  }
  // Null if no node that is not refused has that id.
  [[nodiscard]] const std::string* address_of(std::uint64_t id) const;

 private:
  [[nodiscard]] bool is_expected(const std::string& address) const;
  // Empty if the stranger may become a peer.
  [[nodiscard]] std::string objection_to(const peer::Frame& stranger) const;
  void check_clock(const std::string& address, Peer& peer);

  std::string own_address_;
  std::vector<std::string> listed_;
  Host& host_;
  Duration patience_;
  record::Members members_;
  std::map<std::string, Peer> peers_;
  std::map<std::string, Peer> strangers_;
};

// Whether the node with that id has been removed, and is no longer a member.
[[nodiscard]] bool has_left(const record::Members& members, std::uint64_t id);

}  // namespace halfmq::broker
