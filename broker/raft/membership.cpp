#include "broker/raft/membership.hpp"

#include <algorithm>

namespace halfmq::broker {
namespace {

using raft::Change;

MemberChange changed(record::Members members, Change kind, std::uint64_t id, const std::string& address = "") {
  auto& all = *members.mutable_all();
  const auto found = std::ranges::find(all, id, &ClusterMember::id);
  if (kind == Change::remove) {
    all.erase(found);
  } else {
    ClusterMember& member = found != all.end() ? *found : *all.Add();
    member.set_id(id);
    member.set_address(address);
    member.set_is_voter(member.is_voter() || kind == Change::promote);
  }
  return {kind, id, std::move(members)};
}

}  // namespace

const ClusterMember* find_member(const record::Members& members, std::uint64_t id) {
  const auto found = std::ranges::find(members.all(), id, &ClusterMember::id);
  return found != members.all().end() ? &*found : nullptr;
}

std::optional<MemberChange> next_member_change(const record::Members& members, std::span<const std::string> peers,
                                               std::span<const LiveNode> nodes) {
  for (const auto& [address, id, has_caught_up] : nodes) {
    if (const ClusterMember* own = find_member(members, id); own != nullptr && own->address() != address)
      return changed(members, Change::none, id, address);
  }
  for (const LiveNode& node : nodes) {
    const ClusterMember* own = find_member(members, node.id);
    if (own != nullptr && (own->is_voter() || !node.has_caught_up)) continue;
    // A new learner displaces the learner at its address, and a new voter the voter.
    const auto displaced = std::ranges::find_if(members.all(), [&](const ClusterMember& member) {
      return member.address() == node.address && member.is_voter() == (own != nullptr);
    });
    if (displaced != members.all().end()) return changed(members, Change::remove, displaced->id());
    return changed(members, own != nullptr ? Change::promote : Change::add_learner, node.id, node.address);
  }
  // This comes last, since a node that has moved still has its old address until it has been heard.
  for (const ClusterMember& member : members.all()) {
    if (nodes.size() == peers.size() && std::ranges::count(peers, member.address()) == 0)
      return changed(members, Change::remove, member.id());
  }
  return std::nullopt;
}

}  // namespace halfmq::broker
