#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <string>

#include "bench/report.hpp"
#include "halfmq/result.hpp"

namespace halfmq::bench {

struct Pace {
  // In a closed loop, this many jobs are under way, and one begins when another ends.
  std::uint32_t in_flight = 256;
  // If not zero, the loop is open: this many jobs begin each second, whatever becomes of the others. A job's latency
  // counts from when it was due, so a stall counts for every job that it holds up.
  std::uint32_t rate = 0;
  std::chrono::milliseconds duration = std::chrono::seconds(10);
  bool show_progress = false;
};

// Begins numbered jobs at the given pace, and waits for them to end.
class Driver {
 public:
  struct Job {
    std::uint64_t number;
    Clock::time_point due;
  };

  // `begin` must arrange for end() to be called once for the job, from any thread.
  Driver(const Pace& pace, std::function<void(Job)> begin) : pace_(pace), begin_(std::move(begin)) {}

  // Returns when all jobs have ended. The caller fills in the report's totals.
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
  std::atomic<std::uint64_t> open_ = 1;  // Unfinished jobs, plus one until the driver has begun the last.
  std::atomic<std::uint64_t> failed_ = 0;
  std::string first_error_;
  std::promise<void> all_ended_;
};

}  // namespace halfmq::bench
