#pragma once

#include "broker/core/workflow/task_dispatcher.hpp"
#include "broker/state/state.hpp"

namespace halfmq::broker {

void drop_inputs(wire::Workflow& workflow);
// A workflow's times are kept by the broker's clock, which is `skew` ahead of the wall clock that users go by.
void to_wall_time(wire::Workflow& workflow, Duration skew);

// Whether the workflow is not open, and a restore may have lost it or some of its branches.
[[nodiscard]] bool is_beyond_knowing(const State& state, Serial serial);

// Answers questions about workflows. Every call may throw a Refusal.
class WorkflowQueries {
 public:
  WorkflowQueries(const State& state, const TaskDispatcher& task_dispatcher)
      : state_(state), task_dispatcher_(task_dispatcher) {}

  // The open workflow with its inputs, and with what holds it up: a stuck step, or a service with no participant.
  [[nodiscard]] wire::Workflow describe(Serial open) const;
  [[nodiscard]] wire::Workflows list(const wire::ListWorkflows& request) const;

  // Says which of the workflows to commit and which to roll back, leaving out those that are still running. One that is
  // not open is presumed rolled back, since a commit stays open until every branch is done or resolved by hand. A held
  // broker judges none.
  [[nodiscard]] wire::Judgement judge(const wire::Serials& asked) const;
  // Returns the ids of those workflows that are open, or finished and not yet expired. May also throw NotLoaded.
  [[nodiscard]] wire::WorkflowIds filter_remembered(const wire::WorkflowIds& asked) const;

 private:
  const State& state_;
  const TaskDispatcher& task_dispatcher_;
};

}  // namespace halfmq::broker
