// Link halfmq::workflow.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "halfmq/admin.hpp"
#include "halfmq/operation.hpp"

namespace halfmq {

struct WorkflowOptions {
  // A workflow that is undecided for this long is rolled back. Zero means 10 min for a saga, and 30 s otherwise.
  std::chrono::milliseconds timeout{};

  // How failed steps are retried. By default, the delay doubles from 100 ms to 30 s. After `max_attempts`, by default
  // 10, the workflow is listed as stuck, and retries continue at the longest delay.
  RetryPolicy retry{};

  // If set, this topic gets one message when the workflow has finished. Its body is the workflow's id, and its tag is
  // "committed" or "rolled_back".
  std::string outcome_topic{};
};

struct Saga {
  struct Step {
    std::string service{};
    std::string name{};
    std::string input{};  // If empty, the step gets the saga's input.
  };

  std::string id{};     // Up to 127 bytes of UTF-8, such as "order-17".
  std::string input{};  // Any bytes, up to 64 KiB.
  std::vector<Step> steps{};
  WorkflowOptions options{};
};

// Starts and decides workflows. Thread-safe.
//
// Any process can safely repeat any call, so after outcome_unknown, call again. Starting an id again starts nothing,
// and returns the first workflow. Once a workflow has started, the broker ends it, with or without this client.
class Initiator {
 public:
  static constexpr std::chrono::minutes kPatience{1};

  static Result<Initiator> connect(ConnectionOptions options = {});

  // Returns once the saga is durable.
  Result<WorkflowInfo> start(const Saga& saga);

  // These return the workflow once it has finished, committed or not. If `patience` (at most an hour) runs out first,
  // they fail with outcome_unknown, and the workflow goes on.
  Result<WorkflowInfo> run(const Saga& saga, std::chrono::milliseconds patience = kPatience);
  Result<WorkflowInfo> wait(const std::string& id, std::chrono::milliseconds patience = kPatience);
  // If this succeeds, `done` is called once, on the network thread. `done` must not block, nor hold or destroy the last
  // copy of this initiator.
  Status run_async(const Saga& saga, Callback<Result<WorkflowInfo>> done,
                   std::chrono::milliseconds patience = kPatience);
  // The same, for an event loop to await. It is a template only so that {} for a callback is not ambiguous.
  template <class = void>
  Operation<Result<WorkflowInfo>> run_async(detail::Given<Saga> saga, std::chrono::milliseconds patience = kPatience) {
    return Operation<Result<WorkflowInfo>>(
        [this, saga = std::move(saga), patience](Callback<Result<WorkflowInfo>> done) {
          return run_async(saga, std::move(done), patience);
        });
  }

  // Returns the workflow's current state, without waiting for it to finish.
  Result<WorkflowInfo> show(const std::string& id);

  // These begin a workflow. Branches then join it through Participant::try_branch() or prepare_branch(), in any process
  // that is given the id.
  Status begin_tcc(const std::string& id, const WorkflowOptions& options = {});
  Status begin_two_phase(const std::string& id, const WorkflowOptions& options = {});

  // Adds a branch of messages, named `branch`, to a TCC transaction or a two-phase commit. The messages are delivered
  // if and only if the workflow commits.
  Status publish(const std::string& id, const std::string& branch, std::vector<Message> messages);

  // commit() and roll_back() return once the decision is durable; the broker then carries it to the branches. A commit
  // fails with rolled_back if that was decided first, or if a branch that has joined has not succeeded.
  Status commit(const std::string& id);
  // Also works on a saga. Fails with conflict if the workflow has been committed.
  Status roll_back(const std::string& id, std::string_view reason = "");

  [[nodiscard]] ClientStatus status() const;

 private:
  explicit Initiator(std::shared_ptr<client::Channel> channel) : channel_(std::move(channel)) {}

  std::shared_ptr<client::Channel> channel_;
};

}  // namespace halfmq
