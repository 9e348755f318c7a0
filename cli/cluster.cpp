#include <fmt/format.h>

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
  if (cluster.is_held) return "Held after a restore; see 'halfmq losses' and 'halfmq resume'.";
  if (cluster.nodes.size() == 1) return "Serving, as a single broker.";
  if (cluster.spare_nodes <= 0) return "Serving, but the loss of one more node would stop the cluster.";
  return fmt::format("Serving, and can lose {} more node(s).", cluster.spare_nodes);
}

// The operator's client. A handover is meant to end its connection, so it logs nothing.
Admin connect_quietly(const Globals& globals) {
  ConnectionOptions connection = globals.connection;
  connection.log = nullptr;
  return Admin::connect(connection).value();
}

ClusterInfo await_cluster(const ConnectionOptions& connection, const std::function<bool(const ClusterInfo&)>& is_done,
                          const std::string& otherwise) {
  for (const auto deadline = std::chrono::steady_clock::now() + connection.timeout;
       std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (ClusterInfo cluster = cluster_status(connection).value(); is_done(cluster)) return cluster;
  }
  throw std::runtime_error(otherwise + "; see 'halfmq cluster status'");
}

}  // namespace

void show_cluster(const Globals& globals, bool with_history) {
  constexpr std::array kRoles{"unreachable", "leader", "follower", "learner"};
  const ClusterInfo cluster = cluster_status(globals.connection).value();
  json::array rows;
  for (const ClusterInfo::Node& node : cluster.nodes) {
    rows.push_back(json::object{{"peer", unless_empty(node.peer)},
                                {"role", kRoles.at(static_cast<std::size_t>(node.role))},
                                {"term", node.term},
                                {"lag_bytes", node.lag_bytes},
                                {"copied_percent", node.copied_percent ? json::value(*node.copied_percent) : nullptr},
                                {"client_address", unless_empty(node.client_address)},
                                {"problem", unless_empty(node.problem)}});
  }
  json::array elections;
  for (const auto& [term, leader, time] : cluster.elections)
    elections.push_back(json::object{{"term", term}, {"leader", leader}, {"time", to_json(time)}});
  if (globals.json) {
    return print_json(json::object{{"term", cluster.term},
                                   {"spare_nodes", cluster.spare_nodes},
                                   {"feature_level", cluster.feature_level},
                                   {"held", cluster.is_held},
                                   {"problem", unless_empty(cluster.problem)},
                                   {"nodes", rows},
                                   {"elections", elections},
                                   {"last_backup_at", to_json(cluster.last_backup_at)}});
  }
  for (json::value& row : rows) {
    if (const json::value& percent = row.at("copied_percent"); !percent.is_null())
      row.at("role") = fmt::format("learner ({}%)", percent.as_uint64());
  }
  print_list(globals, rows, {"peer", "role", "term", "lag_bytes", "client_address", "problem"});
  print(summary_of(cluster) + "\n");
  if (!with_history) return;
  print("\n");
  print_object(globals, {{"last_backup", cluster.last_backup_at ? to_json(cluster.last_backup_at) : "none"},
                         {"elections", elections}});
}

void transfer_leadership(const Globals& globals, const std::string& peer) {
  Admin admin = connect_quietly(globals);
  const std::string before = leader_of(cluster_status(globals.connection).value());
  admin.transfer_leadership(peer).value();
  const auto has_moved = [&](const ClusterInfo& cluster) {
    const std::string leader = leader_of(cluster);
    return peer.empty() ? !leader.empty() && leader != before : leader == peer;
  };
  print_done(globals, "node",
             leader_of(await_cluster(globals.connection, has_moved, "the leader has not handed over in time")),
             "elected");
}

void remove_node(const Globals& globals, const std::string& peer) {
  connect_quietly(globals).remove_node(peer).value();
  // The node that answers may be the one that has left.
  const auto has_left = [&](const ClusterInfo& cluster) {
    return std::ranges::count(cluster.nodes, peer, &ClusterInfo::Node::peer) == 0;
  };
  await_cluster(globals.connection, has_left, "the node is marked as removed, but has not left yet");
  print_done(globals, "node", peer, "removed");
}

}  // namespace halfmq::cli
