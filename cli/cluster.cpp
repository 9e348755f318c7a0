#include <fmt/core.h>

#include <array>
#include <thread>

#include "cli/describe.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {
namespace {

// Empty if there is none.
std::string leader_of(const ClusterInfo& cluster) {
  const auto leader = std::ranges::find(cluster.nodes, ClusterInfo::Role::leader, &ClusterInfo::Node::role);
  return leader != cluster.nodes.end() && cluster.problem.empty() ? leader->peer : "";
}

std::string summary_of(const ClusterInfo& cluster) {
  if (!cluster.problem.empty()) return "Not serving: " + wire::printable(cluster.problem) + ".";
  if (cluster.nodes.size() == 1) return "Serving, as a single broker.";
  if (cluster.spare_nodes <= 0) return "Serving, but the loss of one more node would stop the cluster.";
  return fmt::format("Serving, and can lose {} more node(s).", cluster.spare_nodes);
}

}  // namespace

void show_cluster(const Globals& globals) {
  constexpr std::array kRoles{"unreachable", "leader", "follower", "learner"};
  const ClusterInfo cluster = cluster_status(globals.connection).value();
  json::array rows;
  for (const ClusterInfo::Node& node : cluster.nodes) {
    rows.push_back(json::object{{"peer", unless_empty(node.peer)},
                                {"role", kRoles.at(static_cast<std::size_t>(node.role))},
                                {"term", node.term},
                                {"lag_bytes", node.lag_bytes},
                                {"client_address", unless_empty(node.client_address)},
                                {"problem", unless_empty(node.problem)}});
  }
  if (globals.json) {
    return print_json(json::object{{"term", cluster.term},
                                   {"spare_nodes", cluster.spare_nodes},
                                   {"problem", unless_empty(cluster.problem)},
                                   {"nodes", rows}});
  }
  print_list(globals, rows, {"peer", "role", "term", "lag_bytes", "client_address", "problem"});
  print(summary_of(cluster) + "\n");
}

void transfer_leadership(const Globals& globals, const std::string& peer) {
  ConnectionOptions connection = globals.connection;
  connection.log = nullptr;  // The handover is meant to end the connection.
  Admin admin = Admin::connect(connection).value();
  const std::string before = leader_of(cluster_status(connection).value());
  admin.transfer_leadership(peer).value();
  for (const auto deadline = std::chrono::steady_clock::now() + connection.timeout;
       std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    const std::string leader = leader_of(cluster_status(connection).value());
    if (peer.empty() ? !leader.empty() && leader != before : leader == peer)
      return print_done(globals, "node", leader, "elected");
  }
  throw std::runtime_error("the leader has not handed over in time; see 'halfmq cluster status'");
}

}  // namespace halfmq::cli
