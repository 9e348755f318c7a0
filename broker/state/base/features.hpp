// Feature levels let the nodes of a cluster be upgraded one at a time. A node ignores a field that it does not know,
// and its state would then differ from the others'. So whatever adds to the log's records gets a level here, and a
// leader writes it only once the log says that all members support that level.
#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "broker/state/base/refusal.hpp"
#include "proto/record.pb.h"

namespace halfmq::broker {

// The level that each feature needs.
enum class Feature : std::uint8_t {
  digests = 2,
  removing_nodes = 2,
  selectors = 3,
  withdrawals = 4,
  pauses = 5,
  backup_times = 5
};

inline constexpr std::uint32_t kHighestFeatureLevel = 5;

// For record::Members, the level in force. For peer::Presence, the highest that the node supports.
[[nodiscard]] std::uint32_t feature_level_of(const auto& message) { return std::max(message.feature_level(), 1U); }

[[nodiscard]] inline bool allows(const record::Members& members, Feature feature) {
  return feature_level_of(members) >= static_cast<std::uint32_t>(feature);
}

// Throws a Refusal unless the feature is allowed. `what` names it, in the plural.
inline void require_feature(const record::Members& members, Feature feature, std::string_view what) {
  if (allows(members, feature)) return;
  throw Refusal(wire::Refusal::UNAVAILABLE,
                fmt::format("{} need feature level {}; upgrade every node, and drop any --feature-level", what,
                            static_cast<int>(feature)));
}

}  // namespace halfmq::broker
