#pragma once

#include "broker/core/admin/admin.hpp"
#include "broker/core/common/described.hpp"
#include "broker/state/message_location.hpp"

namespace halfmq::broker {

// Answers "where is this message?". Every call may throw a Refusal or NotLoaded.
class Tracer {
 public:
  Tracer(const State& state, const Admin& admin, const Dispatcher& dispatcher, Matcher& matcher)
      : state_(state), admin_(admin), dispatcher_(dispatcher), matcher_(matcher) {}

  // The newest messages with that key, in any topic and any state.
  [[nodiscard]] wire::MessageIds find_key(std::string_view key) const;
  [[nodiscard]] Described<wire::Trace> trace(MessageId id) const;

 private:
  [[nodiscard]] wire::Trace::Standing standing(const Group& group, const Progress& progress,
                                               const MessageLocation& found) const;

  const State& state_;
  const Admin& admin_;
  const Dispatcher& dispatcher_;
  Matcher& matcher_;
};

}  // namespace halfmq::broker
