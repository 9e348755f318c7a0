// What a leader needs to know of the other nodes.
#include "broker/raft/node.hpp"

namespace halfmq::broker {

LiveNodes Node::live_nodes() const {
  constexpr std::uint64_t kSlack = 16;  // In entries. Under load, a learner is never quite level.
  const std::uint64_t commit = status().commit;
  std::vector<LiveNode> nodes{{options_.address, id(), true, options_.feature_level}};
  for (const auto& [address, peer] : peers_.all()) {
    const std::uint64_t matched = consensus_->progress(peer.id).matched;
    if (peers_.is_reachable(peer) && peer.id != 0 && std::ranges::count(nodes, peer.id, &LiveNode::id) == 0)
      nodes.push_back({address, peer.id, matched > 0 && matched + kSlack >= commit, feature_level_of(peer.presence)});
  }
  const bool lacks_none = nodes.size() > peers_.all().size();
  return {std::move(nodes), lacks_none};
}

std::optional<MemberChange> Node::next_member_change() const {
  const record::Members& members = replica_->state().members();
  if (options_.peers.empty() && feature_level_of(members) == options_.feature_level) return std::nullopt;
  if (const raft::Status now = status(); now.is_changing_members || now.is_transferring) return std::nullopt;
  return broker::next_member_change(members, live_nodes());
}

std::uint64_t Node::successor(const std::string& address) const {
  std::pair<std::uint64_t, std::uint64_t> best;  // How far it has come, and its id.
  for (const auto& [at, peer] : peers_.all()) {
    const raft::Progress progress = consensus_->progress(peer.id);
    const bool is_fit = peers_.is_reachable(peer) && peer.presence.role() == wire::Cluster::FOLLOWER &&
                        !peer.presence.is_unfit() && progress.next > replica_->log().tail().start().last.index;
    if (is_fit && (address.empty() || address == at)) best = std::max(best, {progress.matched, peer.id});
  }
  return best.second;
}

const char* Node::why_unfit() const {
  if (is_removed(replica_->state().members(), id())) return "this node is being removed";
  if (replica_->stalled_for() > 2 * options_.timing.election_timeout()) return "the disk has stalled";
  if (replica_->has_diverged()) return "this node's state has diverged";
  return scrubber_->has_failed() ? "this node's log is damaged" : nullptr;
}

// A new cluster waits until every node that it can reach has a vote. It waits for the others only while its voters are
// so few that a commit might not reach a majority of all the nodes.
bool Node::is_forming() const {
  if (!replica_->state().is_blank()) return false;
  const auto voters =
      static_cast<std::size_t>(std::ranges::count_if(replica_->state().members().all(), &ClusterMember::is_voter));
  const auto is_reachable = [this](const auto& peer) { return peers_.is_reachable(peer.second); };
  return voters < (peers_.all().size() + 1) / 2 * 2 ||
         std::cmp_less_equal(voters, std::ranges::count_if(peers_.all(), is_reachable));
}

std::uint64_t Node::free_bytes() const {
  std::uint64_t least = replica_->log().free_bytes();
  for (const auto& [address, peer] : peers_.all()) {
    if (peers_.is_reachable(peer) && peer.presence.role() == wire::Cluster::FOLLOWER)
      least = std::min(least, peer.presence.free_bytes());
  }
  return least;
}

}  // namespace halfmq::broker
