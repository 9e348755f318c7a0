#pragma once

#include <cstdint>
#include <string>

#include "broker/core/types.hpp"

namespace halfmq::broker {

// All that the core takes from the world around it. A test supplies a clock that it moves by hand.
class Host {
 public:
  virtual ~Host() = default;

  [[nodiscard]] virtual Time now() const = 0;
  // From any fixed moment, by a clock that is never set.
  [[nodiscard]] virtual Duration elapsed() const = 0;
  [[nodiscard]] virtual std::uint64_t random() = 0;

  // Something that an operator should know. Users' text in it has been made printable.
  virtual void warn(const std::string& line) = 0;
  // Who has decided something by hand, or destroyed something.
  virtual void audit(const std::string& /*line*/) {}
};

}  // namespace halfmq::broker
