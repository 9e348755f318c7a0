#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "halfmq/message.hpp"

namespace halfmq::client {

// Runs checkers away from the network thread, several at once, so that one that hangs holds up no other. Thread-safe.
class CheckPool {
 public:
  static constexpr std::size_t kThreads = 4;
  static constexpr std::size_t kMaxWaiting = 256;

  // A job runs the checker, and returns a function that sends the answer.
  using Job = std::function<std::function<void()>()>;

  CheckPool() = default;
  CheckPool(const CheckPool&) = delete;
  CheckPool& operator=(const CheckPool&) = delete;
  ~CheckPool() { stop(); }

  // Drops the job if `id` is being checked already, or too many wait. The broker will ask again.
  void add(const TransactionId& id, Job job);

  // Waits for the jobs that are running, and drops the others.
  void stop();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<TransactionId, Job>> waiting_;
  std::set<TransactionId> unfinished_;
  std::vector<std::jthread> threads_;  // Started as they are needed.
  bool stopped_ = false;
};

}  // namespace halfmq::client
