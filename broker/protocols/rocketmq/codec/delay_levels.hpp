#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "broker/state/base/types.hpp"

namespace halfmq::broker::rocketmq {

// The delays that a producer's level, or the level of a consumer's retry, stands for. There is at least one.
struct DelayLevels {
  std::vector<Duration> delays = [] {
    using namespace std::chrono_literals;
    return std::vector<Duration>{1s,   5s,   10s,  30s,  1min,  2min,  3min,  4min, 5min,
                                 6min, 7min, 8min, 9min, 10min, 20min, 30min, 1h,   2h};
  }();

  // Levels count from 1. One that is too high counts as the last.
  [[nodiscard]] Duration of(std::int64_t level) const {
    return delays.at(static_cast<std::size_t>(std::clamp<std::int64_t>(level, 1, std::ssize(delays)) - 1));
  }
};

}  // namespace halfmq::broker::rocketmq
