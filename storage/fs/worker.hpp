#pragma once

#include <functional>

namespace halfmq::storage {

// Keeps blocking calls off the event loop.
class Worker {
 public:
  virtual ~Worker() = default;

  // Runs `job` elsewhere, after the jobs given earlier, and later `then` on the event loop.
  // If `job` throws, the event loop throws that in place of running `then`.
  virtual void run(std::function<void()> job, std::function<void()> then) = 0;
};

// Three lanes, so that neither a sync nor a reader waits behind housekeeping.
struct Workers {
  Worker& writer;
  Worker& reader;
  Worker& upkeep;
};

}  // namespace halfmq::storage
