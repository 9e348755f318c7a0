#pragma once

#include <stdexcept>
#include <string>

namespace halfmq {

// Asserts something that guards stored data. It stays on in release builds: a broker that stops loses nothing, while
// one that goes on with a broken invariant could write the damage into its log.
inline void invariant(bool holds, const char* what) {
  if (!holds) [[unlikely]]
    throw std::logic_error(std::string("broken invariant: ") + what);
}

}  // namespace halfmq
