#pragma once

#include "broker/state/state.hpp"

namespace halfmq::broker {

struct MessageLocation {
  wire::Trace::State state = wire::Trace::HALF;
  // Once it is committed: the last place that it has had, and its topic unless that has been deleted.
  Address address{};
  Entry entry;
  const Topic* topic = nullptr;
};

// Follows a message from its id. Throws a Refusal if there is no such message, and NotLoaded.
[[nodiscard]] MessageLocation locate(const State& state, MessageId id);
// Likewise, but one that is forgotten, or never was, counts as expired.
[[nodiscard]] MessageLocation locate_if_known(const State& state, MessageId id);

}  // namespace halfmq::broker
