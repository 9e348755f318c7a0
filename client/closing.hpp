// Closing a client with a deadline. A thread that hangs cannot be ended, so it is left behind with the client's state.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "halfmq/connection.hpp"

namespace halfmq::client {

class Closing {
 public:
  // How long a client that has run out of time still waits for each of the broker's last answers.
  static constexpr std::chrono::milliseconds kFarewell{250};

  // Replaces `log` with one that this can silence, since the application's may not outlive a thread that is left
  // behind.
  explicit Closing(Logger& log);

  // Runs `close` on another thread. If that takes too long, calls `abandon` and fails with timed_out. `close` must keep
  // the client's state alive.
  Status within(std::chrono::milliseconds timeout, std::function<Status()> close, const std::function<void()>& abandon);

  // Fails once within() has timed out. Closing again would then wait for the same thread.
  [[nodiscard]] Status unless_abandoned() const;

 private:
  struct Switch;
  std::shared_ptr<Switch> switch_;
};

}  // namespace halfmq::client
