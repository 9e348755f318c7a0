#pragma once

#include "broker/core/common/journal.hpp"

namespace halfmq::broker {

// For each message that a transaction cancels, its timer, if it has one.
using FoundTimers = std::vector<std::optional<Withdrawal>>;
// Throws a Refusal if the message is in another transaction that has not been committed yet. May throw NotLoaded.
[[nodiscard]] std::optional<Withdrawal> find_timer(const State& state, TxnId by, MessageId id);
// What the commit of `prepare` has to withdraw, if it is recorded now.
[[nodiscard]] std::vector<Withdrawal> withdrawals_of(const State& state, const wire::Prepare& prepare,
                                                     const FoundTimers& timers);
// Cancels the timer, unless it has ended.
void withdraw(Journal& journal, const Withdrawal& withdrawal);

// Makes pending messages visible: delayed ones when they are due, and ordered ones when their turn comes.
class Releaser {
 public:
  Releaser(Journal& journal, Host& host) : journal_(journal), state_(journal.state()), host_(host) {}

  // Does a bounded amount of work. If more is left, next_deadline() is in the past.
  void advance();
  [[nodiscard]] Time next_deadline() const;

  // Withdraws a delayed message that is not due yet. Repeating it changes nothing. May throw a Refusal or NotLoaded.
  void cancel(MessageId id);

 private:
  // The earliest timer of either clock. Its time is converted to the broker's clock, or is zero if it is already due.
  [[nodiscard]] DelayQueue::Timer next_timer() const;
  void release(const std::vector<Pending>& messages);
  void end_timer(Pending message);

  Journal& journal_;
  const State& state_;
  Host& host_;
};

}  // namespace halfmq::broker
