#include "broker/engine/cluster_view.hpp"

#include <fmt/format.h>

#include <ranges>

#include "proto/text.hpp"

namespace halfmq::broker {
namespace {

using wire::Cluster;

struct Voters {
  int all = 0;
  int reachable = 0;

  [[nodiscard]] int spare() const { return reachable - (all / 2 + 1); }
};

Voters count_voters(const Node& node) {
  Voters voters;
  for (const ClusterMember& member : node.replica().state().members().all()) {
    if (!member.is_voter()) continue;
    const std::string* address = node.peers().address_of(member.id());
    ++voters.all;
    if (member.id() == node.id() || (address != nullptr && node.peers().is_reachable(*address))) ++voters.reachable;
  }
  return voters;
}

std::string why_not_founded(const Node& node) {
  const auto& others = node.peers().all();
  for (const auto& [address, peer] : others) {
    if (!node.peers().is_heard(peer)) continue;
    if (!peer.problem.empty()) return fmt::format("this node refuses node {}: {}", address, peer.problem);
    if (!peer.presence.objection().empty())
      return fmt::format("node {} refuses this one: {}", address, wire::printable(peer.presence.objection()));
  }
  const auto count = [&](auto is_so) { return std::ranges::count_if(others | std::views::values, is_so); };
  if (const auto silent = count([&](const auto& peer) { return !node.peers().is_heard(peer); }); silent > 0)
    return fmt::format("this node waits to hear from {} of the {} other nodes", silent, others.size());
  if (node.envelope().cluster() != 0) return "this node has data, and waits until all the other nodes are empty";
  return "this node waits to join the cluster";
}

}  // namespace

const std::string* leader_address(const Engine& engine) {
  const Peers& peers = engine.node().peers();
  const std::string* address = peers.address_of(engine.node().status().leader);
  if (address == nullptr || engine.node().has_left()) return nullptr;
  const Peers::Peer& leader = peers.all().at(*address);
  return peers.is_reachable(leader) && !leader.presence.is_forming() ? address : nullptr;
}

std::string why_unavailable(const Engine& engine) {
  const Node& node = engine.node();
  if (engine.stage() == Engine::Stage::serving || leader_address(engine) != nullptr) return "";
  if (node.has_left()) return "this node has been removed from the cluster; stop it, or empty it to have it join again";
  if (node.is_healing()) return "this node's log is damaged, and it waits for the other nodes to mend it";
  if (!node.is_founded()) return why_not_founded(node);
  if (node.envelope().node() == 0)
    return "this node waits to hear from the others that its data directory is neither old nor a copy";
  if (node.replica().state().is_blank() && node.status().leader != 0) return "the cluster is being formed";
  if (const Voters voters = count_voters(node); voters.all > 0 && voters.spare() < 0)
    return fmt::format("the cluster has no majority: this node reaches {} of its {} voters", voters.reachable,
                       voters.all);
  return "the cluster has no leader at the moment";
}

Cluster describe_cluster(const Engine& engine) {
  const Node& node = engine.node();
  Cluster cluster;
  cluster.set_broker(node.replica().log().id());
  cluster.set_has_peers(!node.peers().all().empty());
  cluster.set_term(node.status().term);
  cluster.set_leads(engine.stage() == Engine::Stage::serving);
  cluster.set_problem(why_unavailable(engine));
  cluster.set_spare_nodes(count_voters(node).spare());

  cluster.set_feature_level(feature_level_of(node.replica().state().members()));
  cluster.set_is_held(node.replica().state().is_held());
  cluster.set_last_backup_at(unix_ms(node.replica().state().last_backup_at()));
  cluster.mutable_elections()->Assign(engine.elections().begin(), engine.elections().end());

  std::map<std::string, Peers::Peer> all = node.peers().all();
  std::uint64_t furthest = 0;
  std::uint64_t newest_term = 0;
  std::uint64_t start = 0;  // Of the leader's log.
  for (auto& [address, peer] : all) {
    if (!node.peers().is_reachable(peer)) peer.presence.set_role(Cluster::UNREACHABLE);
    if (!peer.problem.empty()) peer.presence.Clear();
  }
  if (!node.has_left()) all[node.options().address].presence = node.presence().presence();
  for (const auto& [address, peer] : all) {
    furthest = std::max(furthest, peer.presence.synced());
    if (peer.presence.role() == Cluster::LEADER && peer.presence.term() > newest_term)
      std::tie(newest_term, start) = std::pair(peer.presence.term(), peer.presence.log_start());
  }
  for (const auto& [address, peer] : all) {
    const peer::Presence& presence = peer.presence;
    Cluster::Node& row = *cluster.add_nodes();
    row.set_peer(address);
    const bool is_deposed = presence.role() == Cluster::LEADER && presence.term() < newest_term;
    row.set_role(is_deposed ? Cluster::FOLLOWER : presence.role());
    row.set_term(presence.term());
    const std::uint64_t reached = std::min(std::max(presence.synced(), start), furthest);
    if (row.role() != Cluster::LEADER && presence.term() != 0) row.set_lag_bytes(furthest - reached);
    if (row.role() == Cluster::LEARNER && furthest > start)
      row.set_copied_percent(static_cast<std::uint32_t>(100 * (reached - start) / (furthest - start)));
    row.set_client_address(presence.client_address());
    row.set_problem(peer.problem.empty() ? presence.trouble() : peer.problem);
  }
  return cluster;
}

}  // namespace halfmq::broker
