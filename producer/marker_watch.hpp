#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "client/sender.hpp"
#include "client/sql/attached_database.hpp"

namespace halfmq::client {

// Gives the verdicts of transactions that the application commits by itself, by watching for their markers. It only
// saves time: the broker's checks decide whatever it misses, and every rollback. Thread-safe.
class MarkerWatch {
 public:
  MarkerWatch(const AttachedDatabase& attached, Sender& sender) : attached_(attached), sender_(sender) {}

  void add(const TransactionId& id);

  // Looks a last time, and ends its thread.
  void stop();

 private:
  void run(const std::stop_token& stop);
  // Returns the transactions that need no more watching.
  std::vector<std::string> look(const std::vector<std::string>& transactions);

  const AttachedDatabase& attached_;
  Sender& sender_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::map<std::string, Clock::time_point> watched_;  // When each was added.
  Clock::time_point last_added_at_;
  bool is_stopped_ = false;
  std::jthread thread_;  // Started by the first transaction.
};

}  // namespace halfmq::client
