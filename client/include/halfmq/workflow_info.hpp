#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "halfmq/transaction_info.hpp"

namespace halfmq {

enum class WorkflowMode : std::uint8_t { saga, tcc, two_phase };

// A workflow is decided once it is no longer running, and finished in the last two states.
enum class WorkflowState : std::uint8_t { running, committing, rolling_back, committed, rolled_back };

enum class StepState : std::uint8_t {
  waiting,  // The saga has not come this far.
  acting,   // The action, the Try or the prepare may or may not have taken effect.
  done,
  refused,
  confirming,
  confirmed,
  undoing,
  undone,
};

[[nodiscard]] std::string_view to_string(WorkflowMode mode);
[[nodiscard]] std::string_view to_string(WorkflowState state);
[[nodiscard]] std::string_view to_string(StepState state);

// A step of a saga, or a branch of a TCC transaction or a two-phase commit.
struct StepInfo {
  std::string service;  // Empty for a branch of messages.
  std::string name;
  std::string key;
  std::string input;
  std::string result;
  StepState state = StepState::waiting;
  std::optional<Timestamp> since;
  std::uint32_t failures = 0;  // Failed attempts since the step entered this state.
  std::string error;           // The last failure's error, or the reason for a refusal.
  std::optional<Timestamp> retry_at;
  bool resolved_by_hand = false;
  bool is_unserved = false;  // It waits for a service that has no participant.
  bool is_at_work = false;   // The workflow is paused, but a participant still has a command from before.
};

// Only Initiator::show() and Admin::workflow() fill in the inputs, and only until the workflow has finished.
struct WorkflowInfo {
  std::string id;
  WorkflowMode mode = WorkflowMode::saga;
  WorkflowState state = WorkflowState::running;
  std::string input;
  std::vector<StepInfo> steps;

  DecidedBy decided_by = DecidedBy::nobody;  // `producer` stands for the initiator.
  std::string reason;                        // Why the workflow was rolled back.
  // Indexes into `steps`: the step that caused the rollback, and a step that needs a person's attention.
  std::optional<std::size_t> failed_step;
  std::optional<std::size_t> stuck_step;

  Timestamp started_at;
  Timestamp deadline;
  std::optional<Timestamp> finished_at;
  bool paused = false;
  std::string withheld{};  // The right that a monitor lacks, and for which it gets no inputs and results.

  [[nodiscard]] bool committed() const { return state == WorkflowState::committed; }
};

}  // namespace halfmq
