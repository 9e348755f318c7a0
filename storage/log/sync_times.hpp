#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

namespace halfmq::storage {

// A histogram of how long batches have taken to reach the disk.
struct SyncTimes {
  static constexpr std::array kBounds{0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5};  // Seconds.

  std::array<std::uint64_t, kBounds.size() + 1> buckets{};  // Up to each bound, and then the rest.
  double seconds = 0;

  void add(double one) {
    ++buckets.at(static_cast<std::size_t>(std::ranges::lower_bound(kBounds, one) - kBounds.begin()));
    seconds += one;
  }
  [[nodiscard]] std::uint64_t count() const { return std::reduce(buckets.begin(), buckets.end()); }
};

}  // namespace halfmq::storage
