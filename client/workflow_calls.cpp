#include "client/workflow_calls.hpp"

#include "client/connection/convert.hpp"
#include "proto/text.hpp"

namespace halfmq::client {
namespace {

bool rolls_back(const wire::Workflow& workflow) {
  const auto state = workflow.standing().state();
  return state == wire::Workflow::ROLLING_BACK || state == wire::Workflow::ROLLED_BACK;
}

Error about(const wire::Workflow& workflow, ErrorCode code, const std::string& what) {
  return {code, "workflow " + wire::in_quotes(workflow.id()) + " " + what};
}

}  // namespace

WorkflowInfo from_wire(const wire::Workflow& workflow) {
  const auto& standing = workflow.standing();
  WorkflowInfo info{.id = workflow.id(),
                    .mode = static_cast<WorkflowMode>(workflow.mode()),
                    .state = static_cast<WorkflowState>(standing.state()),
                    .input = workflow.input(),
                    .decided_by = static_cast<DecidedBy>(standing.decider()),
                    .reason = standing.reason(),
                    .started_at = timestamp(workflow.started_at()),
                    .deadline = timestamp(workflow.deadline()),
                    .finished_at = timestamp_if_set(standing.finished_at()),
                    .paused = workflow.paused(),
                    .withheld = workflow.withheld()};
  if (standing.has_failed_step()) info.failed_step = standing.failed_step();
  if (workflow.has_stuck_step()) info.stuck_step = workflow.stuck_step();
  for (const auto& step : workflow.steps()) {
    const auto& progress = step.progress();
    info.steps.push_back({step.service(), step.name(), step.key(), step.input(), step.result(),
                          static_cast<StepState>(progress.state()), timestamp_if_set(progress.since()),
                          progress.failures(), progress.error(), timestamp_if_set(progress.retry_at()),
                          progress.by_hand(), step.is_unserved(), step.is_at_work()});
  }
  return info;
}

wire::Request workflow_request(const std::string& id) {
  wire::Request request;
  request.mutable_workflow()->set_id(id);
  return request;
}

Status start_workflow_call(Channel& channel, wire::Request& request, Channel::WhenFull when_full, Reply reply) {
  const wire::WorkflowCall& call = request.workflow();
  if (const auto violation = wire::check_workflow_call(call)) return from_wire(*violation);
  const auto deadline = deadline_after(channel.options().timeout) + std::chrono::milliseconds(call.wait_ms());
  const CallKind kind = call.has_query() || call.has_show() ? CallKind::query : CallKind::repeatable;
  return channel.start(request, {kind, when_full, deadline}, std::move(reply));
}

Result<wire::Workflow> call_workflow(Channel& channel, wire::Request& request) {
  auto response = channel.await<Result<wire::Response>>(
      [&](auto reply) { return start_workflow_call(channel, request, Channel::WhenFull::wait, std::move(reply)); });
  if (!response) return response.error();
  return std::move(*response->mutable_workflow());
}

Result<WorkflowInfo> show_workflow(Channel& channel, const std::string& id) {
  auto request = workflow_request(id);
  request.mutable_workflow()->mutable_show();
  const auto workflow = call_workflow(channel, request);
  if (!workflow) return workflow.error();
  return from_wire(workflow.value());
}

Status roll_back_workflow(Channel& channel, const std::string& id, std::string_view reason, bool by_operator) {
  auto request = workflow_request(id);
  auto& decide = *request.mutable_workflow()->mutable_decide();
  decide.set_reason(std::string(reason.substr(0, wire::kMaxErrorBytes)));
  decide.set_by_operator(by_operator);
  const auto workflow = call_workflow(channel, request);
  if (!workflow || rolls_back(workflow.value())) return Status(workflow);
  return about(workflow.value(), ErrorCode::conflict, "has been committed");
}

Status unless_rolled_back(const wire::Workflow& workflow) {
  if (!rolls_back(workflow)) return {};
  const auto& standing = workflow.standing();
  std::string cause;
  if (standing.has_failed_step()) {
    const auto& step = workflow.steps().at(static_cast<int>(standing.failed_step()));
    cause = " at " + step.service() + "/" + step.name();
  }
  if (!standing.reason().empty()) cause += ": " + standing.reason();
  return about(workflow, standing.reuses_id() ? ErrorCode::conflict : ErrorCode::rolled_back,
               "has been rolled back" + cause);
}

Result<std::uint32_t> place_of(const wire::Workflow::Step& branch, const wire::Workflow& workflow) {
  if (const Status status = unless_rolled_back(workflow); !status) return status.error();
  if (const auto place = wire::find_branch(workflow, branch)) return *place;
  return about(workflow, ErrorCode::conflict, "has been committed without this branch");
}

}  // namespace halfmq::client
