#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "halfmq/result.hpp"
#include "proto/wire.pb.h"

namespace halfmq::client {

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point kNoDeadline = Clock::time_point::max();

// Does not overflow for any timeout that a user passes, such as milliseconds::max().
[[nodiscard]] inline Clock::time_point deadline_after(std::chrono::milliseconds timeout) {
  return Clock::now() + std::clamp<std::chrono::milliseconds>(timeout, {}, std::chrono::years(100));
}

// What happens to a call when its connection is lost, and what its failure means.
enum class CallKind : std::uint8_t {
  repeatable,       // Resent; the broker applies it once.
  query,            // Resent; it has no effect, so its outcome is never in doubt.
  once,             // Not resent, because a repeat could undo someone else's later work.
  this_connection,  // Not resent, because it means nothing on another connection.
};

inline constexpr std::string_view kOutcomeUnknownPrefix = "outcome unknown: ";

using Reply = std::function<void(Result<wire::Response>)>;

struct Call {
  std::string frame;
  CallKind kind = CallKind::repeatable;
  Clock::time_point deadline;
  Reply reply;
  std::uint64_t serial = 0;  // Counts the calls that were admitted before it.
  std::uint32_t times_sent = 0;

  // The result for the caller when `response` has arrived, or when the call is given up because of `cause`.
  [[nodiscard]] Result<wire::Response> answered(wire::Response response) const;
  [[nodiscard]] Error abandoned(Error cause) const;
};

// The calls that await an answer, and which of them are still to be sent. It does no I/O. Not thread-safe.
class CallTable {
 public:
  [[nodiscard]] std::size_t size() const { return calls_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  void add(std::uint64_t number, Call call);

  // Appends unsent frames in order, until `out` has `limit` bytes. From then on, each may have reached the broker.
  void take_unsent(std::string& out, std::size_t limit);

  [[nodiscard]] std::optional<Call> remove(std::uint64_t number);

  // The next three remove calls, and return them in the order in which they were made.
  [[nodiscard]] std::vector<Call> remove_expired(Clock::time_point now);
  [[nodiscard]] std::vector<Call> remove_all() { return remove_expired(kNoDeadline); }
  // Removes the calls that must not be resent. All others will be sent on the next connection.
  [[nodiscard]] std::vector<Call> remove_lost_with_connection();

  [[nodiscard]] Clock::time_point earliest_deadline() const;

 private:
  [[nodiscard]] std::vector<std::uint64_t> numbers_where(const std::function<bool(const Call&)>& chosen) const;
  [[nodiscard]] std::vector<Call> remove_where(const std::function<bool(const Call&)>& chosen);

  boost::unordered_flat_map<std::uint64_t, Call> calls_;
  std::deque<std::uint64_t> unsent_;
  std::size_t bytes_ = 0;
};

}  // namespace halfmq::client
