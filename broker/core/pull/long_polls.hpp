#pragma once

#include <functional>
#include <map>
#include <vector>

#include "broker/core/common/timers.hpp"
#include "broker/state/state.hpp"

namespace halfmq::broker {

// Holds the pulls that wait at the end of a queue, and wakes each when a message arrives or its time is up.
class LongPolls {
 public:
  // An address that no message ever has, for a wait that only the deadline or wake_all() ends.
  static constexpr Address kNothing{};

  explicit LongPolls(const State& state) : state_(state) {}

  // Calls `wake` once: when a message arrives at `awaited`, at the deadline, or after wake_all(). Destroying the result
  // cancels the wait. `wake` must not call back into the core.
  [[nodiscard]] Registration until(Address awaited, Time deadline, std::function<void()> wake) {
    const Key key{awaited, ++serial_};
    waits_[key] = {deadlines_.start(deadline, key), std::move(wake)};
    return {nullptr, [this, key](void*) { waits_.erase(key); }};
  }

  // The next advance() wakes every waiter, since its group may have been moved or resumed.
  void wake_all() { wakes_all_ = true; }

  // `grown` are the topics with new messages since the last call.
  void advance(const std::vector<TopicId>& grown, Time now) {
    const bool steered = std::exchange(wakes_all_, false);
    if (waits_.empty()) return;
    if (steered) end(kNothing, Address{UINT64_MAX});
    for (const TopicId id : grown) {
      const Topic* topic = state_.topics().find(id);
      if (topic == nullptr) continue;
      for (const Queue& queue : topic->queues) end(queue.begin(), queue.end());
    }
    while (const auto key = deadlines_.due(now)) waits_.extract(*key).mapped().wake();
  }

  [[nodiscard]] Time next_deadline() const { return deadlines_.next(); }

 private:
  using Key = std::pair<Address, std::uint64_t>;

  struct Wait {
    Timers<Key>::Timer deadline;
    std::function<void()> wake;
  };

  void end(Address first, Address end) {
    for (auto wait = waits_.lower_bound({first, 0}); wait != waits_.end() && wait->first.first < end;) {
      waits_.extract(wait++).mapped().wake();
    }
  }

  const State& state_;
  Timers<Key> deadlines_;
  std::map<Key, Wait> waits_;
  std::uint64_t serial_ = 0;
  bool wakes_all_ = false;
};

}  // namespace halfmq::broker
