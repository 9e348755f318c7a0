// The state machine of all three modes, as pure functions: each takes a workflow and an event, and returns the change.
//
//                      +-> COMMITTING ---> COMMITTED         WAITING -> ACTING -+-> REFUSED
//   a workflow: RUNNING|                                     a step:      |     +-> DONE -> CONFIRMING -> CONFIRMED
//                      +-> ROLLING_BACK -> ROLLED_BACK                    +---------+-----> UNDOING ----> UNDONE
//
// A saga runs one step at a time, commits with the last, and undoes in reverse. In TCC and two-phase commit, branches
// act by themselves, and are all confirmed or undone at once. Callers must pass only events that the step awaits.
#pragma once

#include <optional>
#include <string_view>

#include "broker/state/base/types.hpp"
#include "broker/state/tables/verdict.hpp"
#include "proto/record.pb.h"

namespace halfmq::broker::rules {

using Workflow = wire::Workflow;
using Change = record::WorkflowChanged;
using StepIndex = std::uint32_t;

[[nodiscard]] bool is_finished(const Workflow::Standing& standing);
[[nodiscard]] bool is_empty(const Change& change);
// Whether the step is waiting for the broker to send a command to a participant.
[[nodiscard]] bool awaits_command(const Workflow& workflow, const Workflow::Step& step);
// Null if the workflow has no such step.
[[nodiscard]] const Workflow::Step* step_at(const Workflow& workflow, StepIndex index);

// A checksum of a saga's steps and inputs, which tells a repeated submission from a different one. It is zero for the
// other modes, and for a saga that finished with no stored checksum.
[[nodiscard]] std::uint64_t checksum_of(const Workflow& workflow);
[[nodiscard]] std::uint64_t checksum_of(std::string_view input,
                                        const google::protobuf::RepeatedPtrField<Workflow::Step>& steps);

[[nodiscard]] Workflow started(const wire::WorkflowCall::Start& start, Time now);
[[nodiscard]] Change joined(const Workflow::Step& branch, std::optional<TxnId> halves, Time now);

// The step's current action has succeeded, has been marked as done by an operator, or has been refused.
[[nodiscard]] Change succeeded(const Workflow& workflow, StepIndex index, std::string_view result, Time now,
                               std::string_view database = "");
[[nodiscard]] Change resolved(const Workflow& workflow, StepIndex index, Time now);
[[nodiscard]] Change refused(const Workflow& workflow, StepIndex index, std::string_view reason, Time now,
                             bool reuses_id = false);
// Counts a failure and schedules the retry. `luck` is a random number, used for jitter.
[[nodiscard]] Change failed(const Workflow& workflow, StepIndex index, std::string_view error, std::uint64_t luck,
                            Time now);

// A commit turns into a rollback unless every branch has voted for it.
[[nodiscard]] Change committed(const Workflow& workflow, Decider decider, Time now);
[[nodiscard]] Change rolled_back(const Workflow& workflow, Decider decider, std::string_view reason, Time now);
// A database shows the decision that a restored broker has lost.
[[nodiscard]] Change decided_before(const Workflow& workflow, bool has_committed, Time now);
[[nodiscard]] Change timed_out(const Workflow& workflow, Time now);

}  // namespace halfmq::broker::rules
