// Decides how the members of a cluster change. A node that is new, or has lost its data, has an id that no member has.
// It is added as a learner, and once it has caught up, it takes the vote of whichever id had its address. A member
// whose address is no longer among the peers is removed.
#pragma once

#include <optional>
#include <span>

#include "broker/raft/binding/binding.hpp"
#include "proto/record.pb.h"

namespace halfmq::broker {

using ClusterMember = record::Members::Member;

// A node that the leader can reach, or the leader itself.
struct LiveNode {
  std::string address;
  std::uint64_t id = 0;
  bool has_caught_up = false;
};

struct MemberChange {
  raft::Change kind = raft::Change::none;  // None if only an address changes.
  std::uint64_t id = 0;
  record::Members members;  // After the change.
};

// Null if there is none.
[[nodiscard]] const ClusterMember* find_member(const record::Members& members, std::uint64_t id);

// The next step, if any is needed. The members change by one node at a time.
[[nodiscard]] std::optional<MemberChange> next_member_change(const record::Members& members,
                                                             std::span<const std::string> peers,
                                                             std::span<const LiveNode> nodes);

}  // namespace halfmq::broker
