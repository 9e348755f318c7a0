// The requests about a workflow that initiators, participants and operators share.
#pragma once

#include "client/connection/channel.hpp"
#include "halfmq/workflow_info.hpp"

namespace halfmq::client {

[[nodiscard]] WorkflowInfo from_wire(const wire::Workflow& workflow);

// Returns a request about workflow `id`. The caller sets the kind of its WorkflowCall.
[[nodiscard]] wire::Request workflow_request(const std::string& id);

// Like Channel::start() and Channel::call(). The time that the call asks to wait is added to the connection's timeout.
Status start_workflow_call(Channel& channel, wire::Request& request, Channel::WhenFull when_full, Reply reply);
Result<wire::Workflow> call_workflow(Channel& channel, wire::Request& request);

Result<WorkflowInfo> show_workflow(Channel& channel, const std::string& id);
// Fails with conflict if the decision to commit has been made.
Status roll_back_workflow(Channel& channel, const std::string& id, std::string_view reason, bool by_operator);

// Fails with rolled_back, and the reason, if the decision to roll back has been made.
Status unless_rolled_back(const wire::Workflow& workflow);
// The step index of a branch that has asked to join. Fails if the workflow is rolled back, or committed without it.
Result<std::uint32_t> place_of(const wire::Workflow::Step& branch, const wire::Workflow& workflow);

}  // namespace halfmq::client
