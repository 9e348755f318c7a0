#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "client/connection/call_table.hpp"

namespace halfmq::client {

// Acts on work that outlasts its time, from a thread of its own. Thread-safe.
class Watchdog {
 public:
  // Calls `action` at `time`, unless it is cancelled or destroyed first. The action must neither throw nor block.
  class Alarm {
   public:
    Alarm(Watchdog& watchdog, Clock::time_point time, std::function<void()> action);
    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;
    ~Alarm() { cancel(); }

    // Returns false if it has rung. In that case, the action has finished.
    bool cancel();

   private:
    friend class Watchdog;

    Watchdog& watchdog_;
    std::function<void()> action_;
    std::optional<std::multimap<Clock::time_point, Alarm*>::iterator> entry_;
    bool has_rung_ = false;
  };

  // Rings every alarm that is set, now and on this thread. Later alarms ring as they are set.
  void ring_all();

 private:
  void run(const std::stop_token& stop);
  void ring_until(Clock::time_point time);

  std::mutex mutex_;  // Held while an action runs.
  std::condition_variable_any changed_;
  std::multimap<Clock::time_point, Alarm*> alarms_;
  Clock::time_point wakes_at_ = kNoDeadline;
  bool rings_all_ = false;
  std::jthread thread_;  // Started by the first alarm.
};

}  // namespace halfmq::client
