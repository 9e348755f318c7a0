#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <vector>

namespace halfmq::bench {

using Clock = std::chrono::steady_clock;

// Latencies in buckets about 1% wide, so that a long run takes no more memory than a short one.
class Histogram {
 public:
  void add(Clock::duration latency);
  // The latency that `fraction` of the samples do not exceed.
  [[nodiscard]] double milliseconds_at(double fraction) const;

 private:
  std::vector<std::uint64_t> buckets_;
  std::uint64_t samples_ = 0;
};

// Audits a run whose messages are numbered from zero: which were committed, and which arrived how often. Thread-safe.
class Tally {
 public:
  struct Totals {
    std::uint64_t committed = 0;
    std::uint64_t delivered = 0;  // Distinct messages.
    std::uint64_t lost = 0;       // Committed, and not delivered so far.
    std::uint64_t duplicated = 0;
    Histogram latency;
  };

  void committed(std::uint64_t number);
  // False for a duplicate.
  bool delivered(std::uint64_t number, Clock::duration latency);
  [[nodiscard]] Totals totals();

 private:
  void make_room_for(std::uint64_t number);

  std::mutex mutex_;
  std::vector<bool> committed_;
  std::vector<bool> delivered_;
  Totals totals_;
};

}  // namespace halfmq::bench
