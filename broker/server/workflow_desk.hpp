#pragma once

#include <deque>
#include <functional>

#include "broker/access/caller.hpp"
#include "broker/core/core.hpp"
#include "broker/server/outbox.hpp"

namespace halfmq::broker {

// What one native connection has to do with workflows: as a caller, and as a participant.
//
// Each start has to look its id up in the index. So that those reads overlap, calls queue here and not in the socket.
class WorkflowDesk final : public Participant, private Spectator {
 public:
  WorkflowDesk(Core& core, Outbox& outbox, const Caller& caller, std::function<void(const std::string&)> audit,
               std::function<bool()> is_backed_up, std::function<void()> changed,
               std::function<void(const std::string&)> evicted)
      : core_(core),
        outbox_(outbox),
        caller_(caller),
        audit_(std::move(audit)),
        is_backed_up_(std::move(is_backed_up)),
        changed_(std::move(changed)),
        evicted_(std::move(evicted)) {}

  // Takes the request's WorkflowCall, to answer it sooner or later. False if too many are queued.
  [[nodiscard]] bool take(wire::Request& request);
  // Serves what it can. True if the rest waits for the engine's progress.
  [[nodiscard]] bool catch_up();
  // The connection is ending.
  void close(bool lost);

 private:
  struct Queued {
    std::uint64_t number;
    std::size_t bytes;
    wire::WorkflowCall call;
  };

  void serve(std::uint64_t number, const wire::WorkflowCall& call);

  void command(const wire::Command& command) override;
  void evicted(const std::string& reason) override { evicted_(reason); }
  void answer(std::uint64_t call, const wire::Workflow& workflow) override;

  Core& core_;
  Outbox& outbox_;
  const Caller& caller_;
  std::function<void(const std::string&)> audit_;
  std::function<bool()> is_backed_up_;  // The client is not reading, and an answer can have megabytes.
  std::function<void()> changed_;
  std::function<void(const std::string&)> evicted_;
  std::deque<Queued> queue_;
  std::size_t queued_bytes_ = 0;
  std::size_t waiting_ = 0;  // Calls in the audience.
  // Reused, to keep their buffers.
  wire::Response command_;
  wire::Response answer_;
};

}  // namespace halfmq::broker
