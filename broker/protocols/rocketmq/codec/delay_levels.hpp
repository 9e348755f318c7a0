#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "broker/state/base/types.hpp"

namespace halfmq::broker::rocketmq {

// The delays that a producer's level, or the level of a consumer's retry, stands for. There is at least one.
struct DelayLevels {
  std::vector<Duration> delays = [] {
    std::vector<Duration> defaults;
    for (const int seconds : {1, 5, 10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200})
      defaults.emplace_back(std::chrono::seconds(seconds));
    return defaults;
  }();

  // Levels count from 1. One that is too high counts as the last.
  [[nodiscard]] Duration of(std::int64_t level) const {
    return delays.at(static_cast<std::size_t>(std::clamp<std::int64_t>(level, 1, std::ssize(delays)) - 1));
  }
};

}  // namespace halfmq::broker::rocketmq
