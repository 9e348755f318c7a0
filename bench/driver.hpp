#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <string>

#include "bench/report.hpp"
#include "halfmq/result.hpp"

namespace halfmq::bench {

struct Pace {
  // A closed loop: one job begins when another ends.
  std::uint32_t in_flight = 256;
  // Unless zero, an open loop: so many begin each second, whatever becomes of the others. A job's latency counts from
  // when it was due, so a stall counts for every job that it holds up.
  std::uint32_t rate = 0;
  std::chrono::milliseconds duration = std::chrono::seconds(10);
  bool show_progress = false;
};

// Begins numbered jobs at a pace.
class Driver {
 public:
  struct Job {
    std::uint64_t number;
    Clock::time_point due;
  };

  // `begin` must see to it that end() is called, from any thread.
  Driver(const Pace& pace, std::function<void(Job)> begin) : pace_(pace), begin_(std::move(begin)) {}

  // Returns when all have ended. The report lacks its totals.
  [[nodiscard]] Report run();

  // In a closed loop, a failed job has no successor.
  void end(const Status& status);

  [[nodiscard]] std::uint64_t begun() const { return begun_; }

 private:
  void keep_rate();
  void release();

  Pace pace_;
  std::function<void(Job)> begin_;
  Clock::time_point start_;
  std::atomic<std::uint64_t> begun_ = 0;
  std::atomic<std::uint64_t> open_ = 1;  // One is the driver's own, until it has begun the last.
  std::atomic<std::uint64_t> failed_ = 0;
  std::string first_error_;
  std::promise<void> all_ended_;
};

}  // namespace halfmq::bench
