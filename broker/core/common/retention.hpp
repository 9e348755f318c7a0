#pragma once

#include "broker/state/base/types.hpp"

namespace halfmq::broker {

// How long messages and outcomes are kept. Ages are measured in uptime, so that a jump of the clock expires nothing.
struct Retention {
  Duration messages = std::chrono::hours(72);
  Duration outcomes = std::chrono::hours(24);
  // Presumed rollbacks are in memory, so past this many messages the oldest are forgotten early.
  std::size_t presumed_messages = 250'000;

  // The shortest interval between two retention passes.
  [[nodiscard]] Duration tick() const { return std::clamp(messages / 8, Duration{10}, Duration{1000}); }
};

inline constexpr Duration kForever = Duration::max();

}  // namespace halfmq::broker
