#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "broker/state/base/types.hpp"

namespace halfmq::broker {

// How many due items are handled in one turn of the event loop, before clients are served again.
inline constexpr int kDuePerTurn = 2048;

// A timer queue: keys ordered by due time, and by insertion where times are equal. It must outlive its timers.
template <class Key>
class Timers {
  using Queue = std::multimap<Time, Key>;

 public:
  // Keeps its key in the queue until it is destroyed or assigned to.
  class Timer {
   public:
    Timer() = default;
    Timer(Queue& queue, Queue::iterator entry) : queue_(&queue), entry_(entry) {}
    Timer(Timer&& other) noexcept : queue_(std::exchange(other.queue_, nullptr)), entry_(other.entry_) {}
    Timer& operator=(Timer&& other) noexcept {
      std::swap(queue_, other.queue_);
      std::swap(entry_, other.entry_);
      return *this;
    }
    ~Timer() {
      if (queue_ != nullptr) queue_->erase(entry_);
    }

   private:
    Queue* queue_ = nullptr;
    Queue::iterator entry_;
  };

  [[nodiscard]] Timer start(Time due, const Key& key) { return {queue_, queue_.emplace_hint(queue_.end(), due, key)}; }

  // The first key that is due. It remains the first until its timer is replaced or destroyed.
  [[nodiscard]] std::optional<Key> due(Time now) const {
    if (queue_.empty() || queue_.begin()->first > now) return std::nullopt;
    return queue_.begin()->second;
  }

  [[nodiscard]] Time next() const { return queue_.empty() ? kNever : queue_.begin()->first; }
  [[nodiscard]] bool empty() const { return queue_.empty(); }
  [[nodiscard]] std::size_t size() const { return queue_.size(); }

 private:
  Queue queue_;
};

// The delay after `attempts` failed attempts. It starts at `first` and doubles each time, up to `cap`.
[[nodiscard]] constexpr Duration back_off(Duration first, Duration cap, std::uint32_t attempts) {
  Duration delay = first;
  for (std::uint32_t attempt = 1; attempt < attempts && delay < cap; ++attempt) delay *= 2;
  return std::min(delay, cap);
}

}  // namespace halfmq::broker
