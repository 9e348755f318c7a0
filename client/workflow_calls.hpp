// What initiators, participants and operators share in asking the broker about a workflow.
#pragma once

#include "client/connection/channel.hpp"
#include "halfmq/workflow_info.hpp"

namespace halfmq::client {

[[nodiscard]] WorkflowInfo from_wire(const wire::Workflow& workflow);

// Its WorkflowCall lacks only a kind.
[[nodiscard]] wire::Request workflow_request(const std::string& id);

// As Channel::start() and Channel::call(). The time that the call asks to wait is added to the connection's timeout.
Status start_workflow_call(Channel& channel, wire::Request& request, Channel::WhenFull when_full, Reply reply);
Result<wire::Workflow> call_workflow(Channel& channel, wire::Request& request);

Result<WorkflowInfo> show_workflow(Channel& channel, const std::string& id);
// Fails with conflict if it has been decided to commit.
Status roll_back_workflow(Channel& channel, const std::string& id, std::string_view reason, bool by_operator);

// Fails with rolled_back, and the reason, if that has been decided.
Status unless_rolled_back(const wire::Workflow& workflow);
// The place of a branch that has asked to join. Fails if the workflow is rolled back, or had committed without it.
Result<std::uint32_t> place_of(const wire::Workflow::Step& branch, const wire::Workflow& workflow);

}  // namespace halfmq::client
