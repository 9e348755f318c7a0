// Feature levels let the nodes of a cluster be upgraded one at a time. A node ignores a field that it does not know,
// and its state would then differ from the others'. So whatever adds to the log's records gets a level here, and a
// leader writes it only once the log says that all members support that level.
#pragma once

#include <algorithm>

#include "proto/record.pb.h"

namespace halfmq::broker {

// The level that each feature needs.
enum class Feature : std::uint8_t { digests = 2, removing_nodes = 2, selectors = 3 };

inline constexpr std::uint32_t kHighestFeatureLevel = 3;

// For record::Members, the level in force. For peer::Presence, the highest that the node supports.
[[nodiscard]] std::uint32_t feature_level_of(const auto& message) { return std::max(message.feature_level(), 1U); }

[[nodiscard]] inline bool allows(const record::Members& members, Feature feature) {
  return feature_level_of(members) >= static_cast<std::uint32_t>(feature);
}

}  // namespace halfmq::broker
