#pragma once

#include <cstdint>
#include <string>

#include "broker/state/base/types.hpp"

namespace halfmq::broker {

// All that the core takes from the world around it. A test supplies a clock that it moves by hand.
class Host {
 public:
  virtual ~Host() = default;

  // It can be set at any moment. It only stamps what has happened, and says when a time that a user named has come.
  [[nodiscard]] virtual Time wall_time() const = 0;
  // From any fixed moment, by a clock that is never set.
  [[nodiscard]] virtual Duration elapsed() const = 0;
  // The broker's own clock, which every lease, back-off and timeout goes by. The journal starts it near the wall clock,
  // and from then on it follows elapsed().
  [[nodiscard]] Time now() const { return zero_ + elapsed(); }
  void start_clock(Time now) { zero_ = now - elapsed(); }

  [[nodiscard]] virtual std::uint64_t random() = 0;

  // Something that an operator should know. Users' text in it has been made printable.
  virtual void warn(const std::string& line) = 0;
  // Who has decided something by hand, or destroyed something.
  virtual void audit(const std::string& /*line*/) {}

 private:
  Time zero_;
};

}  // namespace halfmq::broker
