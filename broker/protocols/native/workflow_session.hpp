#pragma once

#include <deque>
#include <functional>

#include "broker/access/caller.hpp"
#include "broker/core/faces.hpp"
#include "broker/protocols/native/response_writer.hpp"

namespace halfmq::broker {

// The workflow side of one native connection: it serves the client's calls, and sends it commands if it is a
// participant.
//
// Starting a workflow looks its id up in the index. Calls queue here, not in the socket, so that those reads overlap.
class WorkflowSession final : public Participant, private Waiter {
 public:
  // Callbacks into the owning Session.
  struct Hooks {
    std::function<void(const std::string&)> audit;
    std::function<bool()> is_backed_up;  // The client is not reading, and an answer can have megabytes.
    std::function<bool()> is_ready;
    std::function<void()> changed;
    std::function<void(const std::string&)> evicted;
  };

  WorkflowSession(WorkflowFace& core, ResponseWriter& responses, const Caller& caller, const Pool& pool, Hooks hooks)
      : core_(core), responses_(responses), caller_(caller), session_(std::move(hooks)), queued_(pool) {}

  // Takes the request's WorkflowCall, to answer it sooner or later. False if too many are queued.
  [[nodiscard]] bool take(wire::Request& request);
  // Serves the queued calls that it can. True if the rest wait for the engine's progress.
  [[nodiscard]] bool catch_up();
  // The connection has room for commands again.
  void resume() { core_.task_dispatcher.resume(*this); }
  // The connection is ending.
  void close(bool lost);

 private:
  struct Queued {
    std::uint64_t number;
    std::size_t bytes;
    wire::WorkflowCall call;
  };

  void serve(std::uint64_t number, const wire::WorkflowCall& call);

  void push(wire::Response& reused);
  [[nodiscard]] bool is_ready() override { return session_.is_ready(); }
  void command(const wire::Command& command) override;
  void evicted(const std::string& reason) override { session_.evicted(reason); }
  void answer(std::uint64_t call, const wire::Workflow& workflow) override;

  WorkflowFace& core_;
  ResponseWriter& responses_;
  const Caller& caller_;
  Hooks session_;
  std::deque<Queued> queue_;
  Pool::Charge queued_;
  std::size_t waiting_ = 0;  // How many calls are parked in the core's Waiters.
  // Reused, to keep their buffers.
  wire::Response command_;
  wire::Response answer_;
};

}  // namespace halfmq::broker
