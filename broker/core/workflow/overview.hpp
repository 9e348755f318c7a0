#pragma once

#include "broker/core/state.hpp"
#include "broker/core/workflow/courier.hpp"

namespace halfmq::broker {

void drop_inputs(wire::Workflow& workflow);
// A workflow's times are kept by the broker's clock, which is `skew` ahead of the wall clock that users go by.
void to_wall_time(wire::Workflow& workflow, Duration skew);

// Answers questions about workflows. Every call may throw a Refusal.
class Overview {
 public:
  Overview(const State& state, const Courier& courier) : state_(state), courier_(courier) {}

  // With its inputs, and what keeps it.
  [[nodiscard]] wire::Workflow describe(Serial open) const;
  [[nodiscard]] wire::Workflows list(const wire::ListWorkflows& request) const;

  // A workflow that is not open is presumed rolled back, since a commit stays open until every branch is done.
  [[nodiscard]] wire::Judgement judge(const wire::Serials& asked) const;
  // May also throw NotLoaded.
  [[nodiscard]] wire::WorkflowIds filter_remembered(const wire::WorkflowIds& asked) const;

 private:
  const State& state_;
  const Courier& courier_;
};

}  // namespace halfmq::broker
