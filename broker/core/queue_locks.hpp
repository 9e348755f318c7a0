#pragma once

#include <map>
#include <string>

#include "broker/core/timers.hpp"
#include "broker/rocketmq/bodies.hpp"

namespace halfmq::broker::rocketmq {

// Which orderly consumer of a group has which queue. A client goes on trusting its lock for 30 s, connected or not, so
// only time or an unlock ends one.
class QueueLocks {
 public:
  static constexpr Duration kTerm = std::chrono::seconds(60);
  static constexpr std::size_t kMaxLocks = 500'000;

  // Takes or renews the lock.
  [[nodiscard]] bool lock(const std::string& group, const QueueName& queue, const std::string& client, Time now) {
    expire(now);
    const Key key{group, queue};
    const auto held = locks_.find(key);
    if (held != locks_.end() ? held->second.client != client : locks_.size() >= kMaxLocks) return false;
    locks_[key] = {client, expiries_.start(now + kTerm, key)};
    return true;
  }

  void unlock(const std::string& group, const QueueName& queue, const std::string& client) {
    const auto held = locks_.find({group, queue});
    if (held != locks_.end() && held->second.client == client) locks_.erase(held);
  }

  [[nodiscard]] bool any_in(const std::string& group, Time now) {
    expire(now);
    const auto held = locks_.lower_bound({group, {}});
    return held != locks_.end() && held->first.first == group;
  }

 private:
  using Key = std::pair<std::string, QueueName>;

  struct Lock {
    std::string client;
    Timers<Key>::Timer expiry;
  };

  void expire(Time now) {
    while (const auto key = expiries_.due(now)) locks_.erase(*key);
  }

  Timers<Key> expiries_;
  std::map<Key, Lock> locks_;
};

}  // namespace halfmq::broker::rocketmq
