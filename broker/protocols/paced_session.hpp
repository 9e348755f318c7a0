#pragma once

#include <memory>
#include <optional>
#include <string>

#include "broker/engine/engine.hpp"
#include "broker/protocols/protocol.hpp"

namespace halfmq::broker {

// The base of the sessions that the core pushes messages to. It keeps their output within the engine's budget, and has
// them polled when what they wait for has happened.
class PacedSession : public Protocol, public std::enable_shared_from_this<PacedSession> {
 public:
  [[nodiscard]] const Caller& caller() const final { return caller_; }

 protected:
  // A connection may have this much unsent whatever the others hold, so that replies and heartbeats always pass.
  static constexpr std::size_t kOwnBytes = 64 * wire::kKiB;

  PacedSession(Engine& engine, Caller caller, Changed changed)
      : engine_(engine), caller_(std::move(caller)), changed_(std::move(changed)) {}

  [[nodiscard]] Engine& engine() const { return engine_; }
  [[nodiscard]] Caller& mutable_caller() { return caller_; }
  // Writes an audit line for the caller's action, unless `action` is empty.
  void audit(const std::string& action) const {
    if (!action.empty()) engine_.host().audit(caller_.describe() + " " + action);
  }
  // Asks for a poll().
  void notify() const { changed_(); }

  // Whether the client has left so much unread that its requests are not served for the moment.
  [[nodiscard]] bool is_backed_up();
  // Whether messages can be added to the output. If the memory budget forbids it, a poll() follows once memory is free.
  [[nodiscard]] bool has_room();
  // Whether the input pool has room for that many bytes. If not, a poll() follows once memory is free.
  [[nodiscard]] bool input_pool_admits(std::size_t bytes);

  // Calls `serve`, and returns what it returns. If it throws NotLoaded or TooSoon, this returns false.
  [[nodiscard]] bool try_to(const std::function<bool()>& serve);
  // Call it at the end of poll(). Another follows the engine's next progress, or the passing of the round.
  void await(bool awaits_progress, std::optional<CommitGate::Round> round);
  // Call it before the session leaves the core.
  void cancel_alarm() { alarm_.reset(); }

 private:
  // All that the client is owed and has not been sent, including contents that are still being read from the log.
  [[nodiscard]] virtual std::size_t unsent_bytes() const = 0;

  // Returns a callback that lowers the flag and asks for a poll(), if the session still exists then.
  [[nodiscard]] std::function<void()> waker(bool PacedSession::* flag);
  [[nodiscard]] bool output_pool_admits();

  Engine& engine_;
  Caller caller_;
  Changed changed_;
  Registration alarm_;
  bool awaits_memory_ = false;
  bool awaits_progress_ = false;
  bool awaits_commit_ = false;
};

}  // namespace halfmq::broker
