#include "bench/harness/broker_cluster.hpp"

#include <algorithm>
#include <set>

namespace halfmq::harness {

BrokerCluster::BrokerCluster(std::size_t size, const std::vector<std::string>& flags,
                             const std::filesystem::path& parent, Network network, ConnectionOptions connection)
    : connection_(std::move(connection)), ports_(size) {
  std::string list;
  for (const ReservedPort& port : ports_) {
    peers_.push_back(network == Network::direct ? port.address() : proxies_.emplace_back(port.address()).address());
    list += (list.empty() ? "" : ",") + peers_.back();
  }
  for (std::size_t node = 0; node < size; ++node) {
    std::vector<std::string> own{"--peers", list, "--peer-listen", ports_[node].address()};
    if (network == Network::can_be_cut) own.insert(own.end(), {"--peer-advertise", peers_[node]});
    own.insert(own.end(), flags.begin(), flags.end());
    nodes_.emplace_back(own, parent);
  }
  await_whole();
}

std::string BrokerCluster::addresses() const {
  std::string list;
  for (const BrokerProcess& node : nodes_) list += (list.empty() ? "" : ",") + node.address();
  return list;
}

Result<ClusterInfo> BrokerCluster::status(std::size_t node) const {
  ConnectionOptions connection = connection_;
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
