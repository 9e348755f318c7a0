#include "client/watchdog.hpp"

namespace halfmq::client {

Watchdog::Alarm::Alarm(Watchdog& watchdog, Clock::time_point time, std::function<void()> action)
    : watchdog_(watchdog), action_(std::move(action)) {
  const std::lock_guard lock(watchdog.mutex_);
  if (!watchdog.thread_.joinable()) watchdog.thread_ = std::jthread(std::bind_front(&Watchdog::run, &watchdog));
  entry_ = watchdog.alarms_.emplace(time, this);
  if (watchdog.rings_all_) watchdog.ring_until(kNoDeadline);
  // The thread sleeps on through cancellations, so most alarms cost no wake-up.
  if (time >= watchdog.wakes_at_) return;
  watchdog.wakes_at_ = time;
  watchdog.changed_.notify_one();
}

bool Watchdog::Alarm::cancel() {
  const std::lock_guard lock(watchdog_.mutex_);
  if (entry_) watchdog_.alarms_.erase(*entry_);
  entry_.reset();
  return !has_rung_;
}

void Watchdog::ring_all() {
  const std::lock_guard lock(mutex_);
  rings_all_ = true;
  ring_until(kNoDeadline);
}

void Watchdog::ring_until(Clock::time_point time) {
  while (!alarms_.empty() && alarms_.begin()->first <= time) {
    Alarm& alarm = *alarms_.extract(alarms_.begin()).mapped();
    alarm.entry_.reset();
    alarm.has_rung_ = true;
    alarm.action_();
  }
}

void Watchdog::run(const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_); !stop.stop_requested();) {
    ring_until(Clock::now());
    const auto planned = wakes_at_ = alarms_.empty() ? kNoDeadline : alarms_.begin()->first;
    changed_.wait_until(lock, stop, planned, [&] { return wakes_at_ < planned; });
  }
}

}  // namespace halfmq::client
