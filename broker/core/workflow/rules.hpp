// The state machine of all three modes, as pure functions: each takes a workflow and an event, and returns the change.
//
//                      +-> COMMITTING ---> COMMITTED         WAITING -> ACTING -+-> REFUSED
//   a workflow: RUNNING|                                     a step:      |     +-> DONE -> CONFIRMING -> CONFIRMED
//                      +-> ROLLING_BACK -> ROLLED_BACK                    +---------+-----> UNDOING ----> UNDONE
//
// A saga acts on one step at a time, commits with the last, and undoes in reverse. Branches act by themselves, and are
// all confirmed or undone at once. An event of a step must be one that the step awaits.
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
// Whether the broker has to have a participant do something about the step.
[[nodiscard]] bool awaits_command(const Workflow& workflow, const Workflow::Step& step);
// Null if it has no such step.
[[nodiscard]] const Workflow::Step* step_at(const Workflow& workflow, StepIndex index);

// Tells one submission of a saga from another. It is zero for the other modes, and for a saga that has finished
// without.
[[nodiscard]] std::uint64_t checksum_of(const Workflow& workflow);
[[nodiscard]] std::uint64_t checksum_of(std::string_view input,
                                        const google::protobuf::RepeatedPtrField<Workflow::Step>& steps);

[[nodiscard]] Workflow started(const wire::WorkflowCall::Start& start, Time now);
[[nodiscard]] Change joined(const Workflow::Step& branch, std::optional<TxnId> halves, Time now);

// What the step was doing has been done, or refused.
[[nodiscard]] Change succeeded(const Workflow& workflow, StepIndex index, std::string_view result, Time now,
                               std::string_view database = "");
[[nodiscard]] Change resolved(const Workflow& workflow, StepIndex index, Time now);
[[nodiscard]] Change refused(const Workflow& workflow, StepIndex index, std::string_view reason, Time now,
                             bool reuses_id = false);
// `luck` is any random number.
[[nodiscard]] Change failed(const Workflow& workflow, StepIndex index, std::string_view error, std::uint64_t luck,
                            Time now);

// A commit turns into a rollback unless every branch has voted for it.
[[nodiscard]] Change committed(const Workflow& workflow, Decider decider, Time now);
[[nodiscard]] Change rolled_back(const Workflow& workflow, Decider decider, std::string_view reason, Time now);
[[nodiscard]] Change timed_out(const Workflow& workflow, Time now);

}  // namespace halfmq::broker::rules
