#pragma once

#include "broker/state/state.hpp"

namespace halfmq::broker {

// A message's state, and where it is stored.
struct MessageLocation {
  wire::Trace::State state = wire::Trace::HALF;
  // Set once the message is committed: its latest address, its entry, and its topic unless that has been deleted.
  Address address{};
  Entry entry;
  const Topic* topic = nullptr;
};

// Finds a message by its id. Throws a Refusal if there is no such message or it is forgotten. May throw NotLoaded.
[[nodiscard]] MessageLocation locate(const State& state, MessageId id);
// Like locate(), but a message that is forgotten, or never existed, is reported as expired.
[[nodiscard]] MessageLocation locate_if_known(const State& state, MessageId id);

}  // namespace halfmq::broker
