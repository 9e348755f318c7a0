#include "broker/raft/membership.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

using raft::Change;

constexpr int kMaxRemoved = 32;

// The voters that are not on their way out.
struct Staying {
  Staying(const record::Members& members, const LiveNodes& nodes) {
    for (const ClusterMember& member : members.all()) {
      if (!member.is_voter() || is_removed(members, member.id())) continue;
      ++all;
      live += std::ranges::count(nodes.all, member.id(), &LiveNode::id);
    }
  }

  [[nodiscard]] bool have_majority() const { return live > all / 2; }

  std::ptrdiff_t all = 0;
  std::ptrdiff_t live = 0;
};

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

bool is_removed(const record::Members& members, std::uint64_t id) {
  return id != 0 && std::ranges::count(members.removed(), id, &ClusterMember::id) > 0;
}

std::optional<MemberChange> next_member_change(const record::Members& members, const LiveNodes& nodes) {
  const std::uint32_t level = std::ranges::min(nodes.all, {}, &LiveNode::feature_level).feature_level;
  if (nodes.lacks_none && level > feature_level_of(members)) {
    MemberChange raised{.members = members};
    raised.members.set_feature_level(level);
    return raised;
  }
  for (const ClusterMember& member : members.all()) {
    // A leader cannot remove itself, so it hands over instead.
    if (is_removed(members, member.id()) && member.id() != nodes.all.front().id &&
        Staying(members, nodes).have_majority())
      return changed(members, Change::remove, member.id());
  }
  for (const auto& [address, id, has_caught_up, feature_level] : nodes.all) {
    if (const ClusterMember* own = find_member(members, id); own != nullptr && own->address() != address)
      return changed(members, Change::none, id, address);
  }
  for (const LiveNode& node : nodes.all) {
    const ClusterMember* own = find_member(members, node.id);
    if (is_removed(members, node.id) || (own != nullptr && (own->is_voter() || !node.has_caught_up))) continue;
    // A new learner displaces the learner at its address, and a new voter the voter.
    const auto displaced = std::ranges::find_if(members.all(), [&](const ClusterMember& member) {
      return member.address() == node.address && member.is_voter() == (own != nullptr);
    });
    if (displaced != members.all().end()) return changed(members, Change::remove, displaced->id());
    return changed(members, own != nullptr ? Change::promote : Change::add_learner, node.id, node.address);
  }
  return std::nullopt;
}

record::Members with_removed(record::Members members, const std::string& address, const LiveNodes& nodes) {
  const auto remove = [&](std::uint64_t id) {
    if (is_removed(members, id)) return;
    if (members.removed_size() == kMaxRemoved) members.mutable_removed()->DeleteSubrange(0, 1);
    ClusterMember& removed = *members.add_removed();
    removed.set_id(id);
    removed.set_address(address);
  };
  for (const ClusterMember& member : members.all()) {
    if (member.address() == address) remove(member.id());
  }
  // The node may not be a member yet, or may never have started.
  const auto live = std::ranges::find(nodes.all, address, &LiveNode::address);
  if (live != nodes.all.end()) remove(live->id);
  if (std::ranges::count(members.removed(), address, &ClusterMember::address) == 0) remove(0);

  const Staying staying(members, nodes);
  if (staying.all == 0) throw Refusal(wire::Refusal::CONFLICT, address + " is the only node that has a vote");
  if (!staying.have_majority()) {
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("without {}, the cluster would have no majority: only {} of the {} other voters can be "
                              "reached. Bring the others back, or remove them first",
                              address, staying.live, staying.all));
  }
  return members;
}

}  // namespace halfmq::broker
