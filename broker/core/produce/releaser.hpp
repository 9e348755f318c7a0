#pragma once

#include "broker/core/common/journal.hpp"

namespace halfmq::broker {

// Decides when pending messages become visible: delayed ones when they are due, and waiting ones when it is their
// sequence.
class Releaser {
 public:
  Releaser(Journal& journal, Host& host) : journal_(journal), state_(journal.state()), host_(host) {}

  // Does a bounded amount of work. If there is more, the next deadline has passed.
  void advance();
  [[nodiscard]] Time next_deadline() const;

  // Withdraws a delayed message that is not due yet. Repeating it changes nothing. May throw a Refusal or NotLoaded.
  void cancel(MessageId id);

 private:
  // The next timer of either clock, with its time by the broker's own; or with none, if it is due.
  [[nodiscard]] DelayQueue::Timer next_timer() const;
  void release(const std::vector<Pending>& messages);
  void end_timer(Pending message);

  Journal& journal_;
  const State& state_;
  Host& host_;
};

}  // namespace halfmq::broker
