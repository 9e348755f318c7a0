#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>

#include "broker/core/common/journal.hpp"
#include "broker/core/common/timers.hpp"

namespace halfmq::broker {

// The locks that give each queue to one orderly consumer of a group. A client trusts its lock for 30 s even if its
// connection or the broker goes down, so only expiry or an unlock releases a lock.
//
// Two processes can have the same client id, so a lock belongs to a connection. A client reads a queue only while it
// believes that it has the lock, so its pulls identify the holder on a new connection, even after a restart.
class QueueLocks {
 public:
  static constexpr Duration kTerm = std::chrono::seconds(60);
  static constexpr std::size_t kMaxLocks = 500'000;

  struct Claim {
    std::string topic;
    std::int64_t queue = 0;
    std::string client;
    std::weak_ptr<void> connection;
    bool is_reading = false;  // That connection has pulled from the queue.
  };

  QueueLocks(Journal& journal, const Host& host);

  // Takes or renews the lock. Returns false if another consumer may hold it, or if kMaxLocks has been reached.
  [[nodiscard]] bool lock(const Group& group, const Claim& claim);
  void unlock(const Group& group, const Claim& claim);

  void advance();
  [[nodiscard]] Time next_deadline() const;

 private:
  using Key = std::tuple<std::string, std::string, std::int64_t>;  // A group, a topic and a queue.
  struct Lock {
    std::string client;
    std::weak_ptr<void> connection;
    Timers<Key>::Timer expiry;

    [[nodiscard]] bool belongs_to(const Claim& claim) const;
  };

  // Records whether the group has locks, if that has changed.
  void update(const std::string& group_name);

  Journal& journal_;
  const Host& host_;
  Timers<Key> expiries_;
  std::map<Key, Lock> locks_;
  // The groups that had locks when the broker last stopped, and until when their holders may be trusting them.
  std::set<std::string> inherited_;
  Time inherited_until_;
};

}  // namespace halfmq::broker
