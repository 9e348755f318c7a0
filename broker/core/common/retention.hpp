#pragma once

#include "broker/state/base/types.hpp"

namespace halfmq::broker {

// Ages count the time for which the broker has run, so that no jump of the clock makes anything old.
struct Retention {
  Duration messages = std::chrono::hours(72);
  Duration outcomes = std::chrono::hours(24);
  // Presumed rollbacks are in memory, so past this many messages the oldest are forgotten early.
  std::size_t presumed_messages = 250'000;

  // How often what has changed is looked at again.
  [[nodiscard]] Duration tick() const { return std::clamp(messages / 8, Duration{10}, Duration{1000}); }
};

inline constexpr Duration kForever = Duration::max();

}  // namespace halfmq::broker
