#pragma once

#include <cstdint>
#include <string>

#include "broker/state/base/types.hpp"

namespace halfmq::broker {

// All that the core takes from the world around it. A test supplies a clock that it moves by hand.
class Host {
 public:
  virtual ~Host() = default;

  // The wall clock, which can jump at any moment. It is used only for timestamps, and for times that a user has named.
  [[nodiscard]] virtual Time wall_time() const = 0;
  // A monotonic clock with an arbitrary origin.
  [[nodiscard]] virtual Duration elapsed() const = 0;
  // The broker's own clock, which every lease, back-off and timeout goes by. The journal starts it near the wall clock,
  // and from then on it follows elapsed().
  [[nodiscard]] Time now() const { return zero_ + elapsed(); }
  void start_clock(Time now) { zero_ = now - elapsed(); }
  // For an application's tests: moves the broker's own clock ahead. A real host adds skipped() to its wall clock too.
  void skip(Duration time) {
    zero_ += time;
    skipped_ += time;
  }
  [[nodiscard]] Duration skipped() const { return skipped_; }

  [[nodiscard]] virtual std::uint64_t random() = 0;

  // Logs something that an operator should know. The caller must have made any user-supplied text printable.
  virtual void warn(const std::string& line) = 0;
  // Logs who has decided something by hand, or destroyed something.
  virtual void audit(const std::string& /*line*/) {}

 private:
  Time zero_;
  Duration skipped_{};
};

}  // namespace halfmq::broker
