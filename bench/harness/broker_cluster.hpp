#pragma once

#include <deque>

#include "bench/harness/proxy.hpp"
#include "halfmq/admin.hpp"
#include "testing/broker_process.hpp"

namespace halfmq::harness {

// Real brokers on loopback that form one cluster.
class BrokerCluster {
 public:
  // A network that can be cut has a proxy in front of each node's peer port. The proxies cannot tell encrypted peers
  // apart.
  enum class Network : std::uint8_t { direct, can_be_cut };

  // Returns once the cluster is whole. `connection` has what is needed to sign in, if the flags ask for that.
  explicit BrokerCluster(std::size_t size, std::vector<std::string> flags = {},
                         std::filesystem::path parent = std::filesystem::temp_directory_path(),
                         Network network = Network::direct, ConnectionOptions connection = {});

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] BrokerProcess& operator[](std::size_t node) { return nodes_.at(node); }
  // As --peers has it.
  [[nodiscard]] const std::string& peer_address(std::size_t node) const { return peers_.at(node); }
  // Of the native listeners, as ConnectionOptions::server takes them.
  [[nodiscard]] std::string addresses() const;

  [[nodiscard]] Result<ClusterInfo> status(std::size_t node) const;
  // Waits until all nodes are voters, can reach each other and agree on the leader, and returns that. Throws if they do
  // not.
  std::size_t await_whole();

  // Starts that many more nodes, with a longer list than the others have, and waits until the cluster is whole.
  void grow(std::size_t count);
  // Kills the node, and starts it with an empty data directory.
  void wipe(std::size_t node);

  // Nothing that the one sends reaches the other, until heal().
  void cut(std::size_t from, std::size_t to) { proxies_.at(to).stall(peers_.at(from)); }
  void heal();

 private:
  std::vector<std::string> flags_;
  std::filesystem::path parent_;
  Network network_;
  ConnectionOptions connection_;
  std::deque<ReservedPort> ports_;
  std::deque<Proxy> proxies_;
  std::vector<std::string> peers_;
  std::deque<BrokerProcess> nodes_;
};

}  // namespace halfmq::harness
