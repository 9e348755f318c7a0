// Decides how the members of a cluster change. A node that is new, or has lost its data, has an id that no member has.
// It is added as a learner, and once it has caught up, it takes the vote of whichever id had its address. A member
// leaves for good only when an operator has removed it.
#pragma once

#include <optional>
#include <span>

#include "broker/raft/binding/binding.hpp"
#include "broker/state/base/features.hpp"

namespace halfmq::broker {

using ClusterMember = record::Members::Member;

inline constexpr std::size_t kMaxNodes = 9;

// A node that the leader can reach, or the leader itself.
struct LiveNode {
  std::string address;
  std::uint64_t id = 0;
  bool has_caught_up = false;
  std::uint32_t feature_level = 1;
};

// The nodes that the leader can reach, with itself first.
struct LiveNodes {
  std::vector<LiveNode> all;
  bool lacks_none = false;
};

struct MemberChange {
  raft::Change kind = raft::Change::none;  // None if the voters and learners stay the same.
  std::uint64_t id = 0;
  record::Members members;  // After the change.
};

// Null if there is none.
[[nodiscard]] const ClusterMember* find_member(const record::Members& members, std::uint64_t id);
// Whether an operator has removed the node with that id. It may still be a member, on its way out.
[[nodiscard]] bool is_removed(const record::Members& members, std::uint64_t id);

// The next step, if any is needed. The members change by one node at a time.
[[nodiscard]] std::optional<MemberChange> next_member_change(const record::Members& members, const LiveNodes& nodes);

// Marks the node at `address` as removed, so that next_member_change() takes it out. Throws a Refusal if the voters
// that would be left could not go on.
[[nodiscard]] record::Members with_removed(record::Members members, const std::string& address, const LiveNodes& nodes);

}  // namespace halfmq::broker
