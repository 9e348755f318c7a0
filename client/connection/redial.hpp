#pragma once

#include <utility>

#include "client/connection/call_table.hpp"
#include "proto/limits.hpp"

namespace halfmq::client {

// Decides when a link gives up on a silent connection, and how long it pauses before it dials again. It does no I/O and
// reads no clock. Not thread-safe.
class Redial {
 public:
  static constexpr std::chrono::milliseconds kFirstPause{10};
  static constexpr std::chrono::milliseconds kLongestPause{500};

  // In a cluster, a quiet connection is tested this often, and a leader that owes an answer for this long may be gone.
  static constexpr std::chrono::milliseconds kQuietBeforePing{750};
  static constexpr std::chrono::milliseconds kPatience{250};

  // The link calls these, in this order, as a connection attempt proceeds.
  void dialled(Clock::time_point now) {
    last_heard_ = unanswered_since_ = now;
    is_open_ = false;
  }
  void opened() { is_open_ = true; }
  void sent(Clock::time_point now) { unanswered_since_ = std::min(unanswered_since_, now); }
  void heard(Clock::time_point now) {
    last_heard_ = now;
    unanswered_since_ = kNoDeadline;
  }
  void welcomed() { pause_ = kFirstPause; }

  // A host that does not even accept the connection gets less time than a broker that is slow to answer.
  [[nodiscard]] bool is_silent(Clock::time_point now) const {
    return now - last_heard_ > (is_open_ ? wire::kSilenceLimit : wire::kHeartbeatInterval);
  }

  [[nodiscard]] bool needs_ping(Clock::time_point now) const {
    return unanswered_since_ == kNoDeadline && now - last_heard_ >= kQuietBeforePing;
  }
  // If so, ask the other nodes whether one of them leads.
  [[nodiscard]] bool doubts_leader(Clock::time_point now) const { return unanswered_since_ <= now - kPatience; }

  // Makes the next pause the longest. Without it, a client that is welcomed and then refused would reconnect in a loop.
  void slow_down() { pause_ = kLongestPause; }

  // Ends the attempt, and returns the pause before the next.
  [[nodiscard]] std::chrono::milliseconds failed() {
    return std::exchange(pause_, std::min(2 * pause_, kLongestPause));
  }

 private:
  Clock::time_point last_heard_;
  Clock::time_point unanswered_since_ = kNoDeadline;
  bool is_open_ = false;
  std::chrono::milliseconds pause_ = kFirstPause;
};

}  // namespace halfmq::client
