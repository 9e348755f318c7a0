#pragma once

#include <map>
#include <optional>
#include <string>

#include "broker/core/common/host.hpp"

namespace halfmq::broker {

// Thrown instead of checking a sign-in. Try the sign-in again at `next_chance`.
struct TooSoon : std::exception {
  explicit TooSoon(Time next) : next_chance(next) {}
  Time next_chance;
};

// Rate-limits password guessing per address, across all listeners. An address that has failed too often waits before
// its next sign-in is checked. Delaying only the refusals would not do: the lack of a quick answer would give them
// away.
//
// Many services can share an address, and one with an old password must not lock the others out. So each user's name
// is counted apart, within a looser limit for the address, and the same wrong password again is no new guess.
class Guesses {
 public:
  struct Guess {
    std::string source;
    std::size_t name = 0;                 // A hash of the user's name.
    std::optional<std::size_t> password;  // A hash of the password. Unknown for a signed request.
  };

  explicit Guesses(const Host& host) : host_(host) {}

  [[nodiscard]] bool is_known_wrong(const Guess& guess) const {
    const auto tally = tallies_.find({guess.source, guess.name});
    return guess.password && tally != tallies_.end() && tally->second.last_password == guess.password;
  }

  // Throws TooSoon if the address, or this name at the address, still has to wait.
  void require_turn(const Guess& guess) const {
    const Time next = std::max(next_chance({guess.source, guess.name}), next_chance({guess.source, std::nullopt}));
    if (host_.now() < next) throw TooSoon(next);
  }

  void failed(const Guess& guess) {
    const Time now = host_.now();
    if (tallies_.size() >= prune_at_) {
      std::erase_if(tallies_, [now](const auto& tally) { return tally.second.forgiven_at <= now; });
      prune_at_ = 2 * tallies_.size() + 64;
    }
    for (const Key& key : {Key{guess.source, guess.name}, Key{guess.source, std::nullopt}}) {
      Tally& tally = tallies_[key];
      tally = {std::max(tally.forgiven_at, now) + pause_of(key), guess.password};
    }
  }

  // Call it when the users have changed, since a password that was wrong may now be right.
  void forget() { tallies_.clear(); }

 private:
  using Key = std::pair<std::string, std::optional<std::size_t>>;  // An address, and one user's name or all names.
  struct Tally {
    Time forgiven_at;  // When it will have all its free failures again.
    std::optional<std::size_t> last_password;
  };

  // Failures are free until their pauses add up to this.
  static constexpr Duration kAllowance = std::chrono::seconds(10);
  static Duration pause_of(const Key& key) { return Duration{key.second ? 500 : 50}; }

  [[nodiscard]] Time next_chance(const Key& key) const {
    const auto tally = tallies_.find(key);
    return tally == tallies_.end() ? Time{} : tally->second.forgiven_at + pause_of(key) - kAllowance;
  }

  const Host& host_;
  std::map<Key, Tally> tallies_;
  std::size_t prune_at_ = 0;
};

}  // namespace halfmq::broker
