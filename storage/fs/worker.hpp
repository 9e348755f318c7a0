#pragma once

#include <functional>

namespace halfmq::storage {

// Keeps blocking calls off the event loop.
class Worker {
 public:
  virtual ~Worker() = default;

  // Runs `job` off the event loop, after the jobs given earlier, and afterwards runs `then` on the event loop. If `job`
  // throws, the exception is rethrown on the event loop instead of running `then`.
  virtual void run(std::function<void()> job, std::function<void()> then) = 0;
};

// There are three workers, so that neither a sync nor a read waits behind housekeeping.
struct Workers {
  Worker& writer;
  Worker& reader;
  Worker& upkeep;
};

}  // namespace halfmq::storage
