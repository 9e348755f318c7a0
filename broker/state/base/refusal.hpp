// The two ways in which the core declines a request. Each is thrown before the request has had any effect, except
// that a topic or a group may have been created on first use, and a transactional id claimed.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "proto/limits.hpp"

namespace halfmq::broker {

// The request has failed. The client is told the code and the reason.
class Refusal : public std::runtime_error {
 public:
  Refusal(wire::Refusal::Code code, const std::string& reason) : std::runtime_error(reason), code_(code) {}
  [[nodiscard]] wire::Refusal::Code code() const { return code_; }

 private:
  wire::Refusal::Code code_;
};

// The request needs an index page that is not in memory. The page has been requested; repeat the request once it is
// loaded.
class NotLoaded : public std::exception {};

// Unwraps a read that returns nothing while its page is being loaded. Throws NotLoaded in that case.
template <class T>
[[nodiscard]] T loaded(std::optional<T> read) {
  if (!read) throw NotLoaded();
  return std::move(*read);
}

inline void refuse_if(const std::optional<wire::Violation>& violation) {
  if (violation) throw Refusal(violation->code, violation->reason);
}

inline constexpr std::string_view kHeldReason =
    "the broker has been restored from a backup, and is held until an operator runs 'halfmq resume'";

inline void refuse_if_held(bool is_held) {
  if (is_held) throw Refusal(wire::Refusal::UNAVAILABLE, std::string(kHeldReason));
}

}  // namespace halfmq::broker
