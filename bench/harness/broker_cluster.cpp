#include "bench/harness/broker_cluster.hpp"

#include <algorithm>
#include <csignal>
#include <set>

namespace halfmq::harness {

BrokerCluster::BrokerCluster(std::size_t size, std::vector<std::string> flags, std::filesystem::path parent,
                             Network network, ConnectionOptions connection)
    : flags_(std::move(flags)), parent_(std::move(parent)), network_(network), connection_(std::move(connection)) {
  grow(size);
}

void BrokerCluster::grow(std::size_t count) {
  for (std::size_t added = 0; added < count; ++added) {
    const std::string& address = ports_.emplace_back().address();
    peers_.push_back(network_ == Network::direct ? address : proxies_.emplace_back(address).address());
  }
  std::string list;
  for (const std::string& peer : peers_) list += (list.empty() ? "" : ",") + peer;
  for (std::size_t node = size(); node < peers_.size(); ++node) {
    std::vector<std::string> own{"--peers", list, "--peer-listen", ports_[node].address()};
    if (network_ == Network::can_be_cut) own.insert(own.end(), {"--peer-advertise", peers_[node]});
    own.insert(own.end(), flags_.begin(), flags_.end());
    nodes_.emplace_back(own, parent_);
  }
  await_whole();
}

void BrokerCluster::wipe(std::size_t node) {
  nodes_.at(node).stop(SIGKILL);
  std::filesystem::remove_all(nodes_[node].data_dir());
  nodes_[node].start();
}

std::string BrokerCluster::addresses() const {
  std::string list;
  for (const BrokerProcess& node : nodes_) list += (list.empty() ? "" : ",") + node.address();
  return list;
}

Result<ClusterInfo> BrokerCluster::status(std::size_t node) const {
  ConnectionOptions connection = connection_;
  connection.log = nullptr;
  connection.server = nodes_.at(node).address();
  return cluster_status(connection);
}

std::size_t BrokerCluster::await_whole() {
  using Role = ClusterInfo::Role;
  std::set<std::string> leaders;
  const auto sees_all = [&](std::size_t node) {
    if (nodes_[node].process().status())
      throw std::runtime_error("a node has failed: " + nodes_[node].process().errors());
    const auto info = status(node);
    if (!info || !info->problem.empty() || std::cmp_not_equal(info->spare_nodes, (size() - 1) / 2)) return false;
    const auto leader = std::ranges::find(info->nodes, Role::leader, &ClusterInfo::Node::role);
    leaders.insert(leader != info->nodes.end() ? leader->peer : "");
    const auto is_level = [&](const auto& row) {
      return row.role == Role::follower && row.term == info->term && row.lag_bytes < 8'000'000;
    };
    return std::cmp_equal(std::ranges::count_if(info->nodes, is_level), size() - 1);
  };
  const auto is_whole = [&] {
    leaders.clear();
    for (std::size_t node = 0; node < size(); ++node) {
      if (!sees_all(node)) return false;
    }
    return leaders.size() == 1 && !leaders.contains("");
  };
  if (!wait_until(is_whole)) {
    std::string logs;
    for (BrokerProcess& node : nodes_) logs += "\n" + node.process().output();
    throw std::runtime_error("the cluster has not become whole" + logs);
  }
  return static_cast<std::size_t>(std::ranges::find(peers_, *leaders.begin()) - peers_.begin());
}

void BrokerCluster::heal() {
  for (Proxy& proxy : proxies_) proxy.release();
}

}  // namespace halfmq::harness
