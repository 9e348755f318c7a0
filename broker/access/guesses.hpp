#pragma once

#include <map>
#include <string>

#include "broker/core/host.hpp"

namespace halfmq::broker {

// The sign-in was not looked at. Make it again at this time.
struct TooSoon : std::exception {
  explicit TooSoon(Time next) : next_chance(next) {}
  Time next_chance;
};

// Slows the guessing of passwords, for each address and on all listeners together. An address that has failed too
// often waits before its next sign-in is looked at. Waiting only after a failure would tell it the result sooner.
class Guesses {
 public:
  static constexpr int kFreeFailures = 20;
  static constexpr Duration kPause{500};  // For each failure after those.

  explicit Guesses(const Host& host) : host_(host) {}

  // Throws TooSoon.
  void require_turn(const std::string& source) const {
    const auto found = forgiven_at_.find(source);
    if (found == forgiven_at_.end()) return;
    const Time next = found->second - (kFreeFailures - 1) * kPause;
    if (host_.now() < next) throw TooSoon(next);
  }

  void failed(const std::string& source) {
    const Time now = host_.now();
    if (forgiven_at_.size() >= prune_at_) {
      std::erase_if(forgiven_at_, [now](const auto& entry) { return entry.second <= now; });
      prune_at_ = 2 * forgiven_at_.size() + 64;
    }
    Time& forgiven_at = forgiven_at_[source];
    forgiven_at = std::max(forgiven_at, now) + kPause;
  }

 private:
  const Host& host_;
  std::map<std::string, Time> forgiven_at_;  // When each will have all its free failures again.
  std::size_t prune_at_ = 0;
};

}  // namespace halfmq::broker
