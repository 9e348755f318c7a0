#include "halfmq/initiator.hpp"

#include "client/connection/convert.hpp"
#include "client/workflow_calls.hpp"
#include "proto/text.hpp"

namespace halfmq {
namespace {

using client::call_workflow;
using client::Channel;
using std::chrono::milliseconds;

wire::Request start_request(const std::string& id, wire::Workflow::Mode mode, const WorkflowOptions& options) {
  auto request = client::workflow_request(id);
  auto& start = *request.mutable_workflow()->mutable_start();
  start.set_mode(mode);
  start.set_timeout_ms(client::to_wire(options.timeout));
  start.set_outcome_topic(options.outcome_topic);
  client::to_wire(options.retry, *start.mutable_retry());
  return request;
}

wire::Request start_request(const Saga& saga) {
  auto request = start_request(saga.id, wire::Workflow::SAGA, saga.options);
  auto& start = *request.mutable_workflow()->mutable_start();
  start.set_input(saga.input);
  for (const Saga::Step& step : saga.steps) {
    auto& added = *start.add_steps();
    added.set_service(step.service);
    added.set_name(step.name);
    added.set_input(step.input);
  }
  return request;
}

wire::Request waiting(wire::Request request, milliseconds patience) {
  request.mutable_workflow()->set_wait_ms(client::to_wire(std::min(patience, wire::kMaxWait)));
  return request;
}

Result<WorkflowInfo> if_finished(const wire::Workflow& workflow) {
  if (workflow.standing().reuses_id()) return client::unless_rolled_back(workflow).error();
  WorkflowInfo info = client::from_wire(workflow);
  if (info.finished_at) return info;
  std::string message = "workflow " + wire::in_quotes(info.id) + " is still " + std::string(to_string(info.state));
  for (const StepInfo& step : info.steps) {
    if (step.state != StepState::refused && !step.error.empty())
      message += "; " + step.service + "/" + step.name + ": " + step.error;
  }
  return Error{ErrorCode::outcome_unknown, std::string(client::kOutcomeUnknownPrefix) + message};
}

Result<WorkflowInfo> await_finish(Channel& channel, wire::Request request) {
  const auto workflow = call_workflow(channel, request);
  return workflow ? if_finished(workflow.value()) : workflow.error();
}

}  // namespace

Result<Initiator> Initiator::connect(ConnectionOptions options) {
  auto channel = client::owned_by_this_process(std::make_unique<Channel>(std::move(options), Channel::Events{}));
  if (const Status status = channel->open(); !status) return status.error();
  return Initiator(std::move(channel));
}

Result<WorkflowInfo> Initiator::start(const Saga& saga) {
  auto request = start_request(saga);
  const auto workflow = call_workflow(*channel_, request);
  if (!workflow) return workflow.error();
  if (workflow->standing().reuses_id()) return if_finished(workflow.value());
  return client::from_wire(workflow.value());
}

Result<WorkflowInfo> Initiator::run(const Saga& saga, milliseconds patience) {
  return await_finish(*channel_, waiting(start_request(saga), patience));
}

Result<WorkflowInfo> Initiator::wait(const std::string& id, milliseconds patience) {
  auto request = client::workflow_request(id);
  request.mutable_workflow()->mutable_query();
  return await_finish(*channel_, waiting(std::move(request), patience));
}

Status Initiator::run_async(const Saga& saga, Callback<Result<WorkflowInfo>> done, milliseconds patience) {
  auto request = waiting(start_request(saga), patience);
  return client::start_workflow_call(*channel_, request, Channel::WhenFull::refuse,
                                     [done = std::move(done)](const Result<wire::Response>& response) {
                                       if (done) done(response ? if_finished(response->workflow()) : response.error());
                                     });
}

Result<WorkflowInfo> Initiator::show(const std::string& id) { return client::show_workflow(*channel_, id); }

ClientStatus Initiator::status() const { return channel_->status(); }

Status Initiator::begin_tcc(const std::string& id, const WorkflowOptions& options) {
  auto request = start_request(id, wire::Workflow::TCC, options);
  return Status(call_workflow(*channel_, request));
}

Status Initiator::begin_two_phase(const std::string& id, const WorkflowOptions& options) {
  auto request = start_request(id, wire::Workflow::TWO_PHASE, options);
  return Status(call_workflow(*channel_, request));
}

Status Initiator::publish(const std::string& id, const std::string& branch, std::vector<Message> messages) {
  auto request = client::workflow_request(id);
  auto& join = *request.mutable_workflow()->mutable_join();
  join.mutable_step()->set_name(branch);
  for (Message& message : messages) client::to_wire(std::move(message), *join.add_messages());
  const auto workflow = call_workflow(*channel_, request);
  return workflow ? Status(client::place_of(join.step(), workflow.value())) : workflow.error();
}

Status Initiator::commit(const std::string& id) {
  auto request = client::workflow_request(id);
  request.mutable_workflow()->mutable_decide()->set_commit(true);
  const auto workflow = call_workflow(*channel_, request);
  return workflow ? client::unless_rolled_back(workflow.value()) : workflow.error();
}

Status Initiator::roll_back(const std::string& id, std::string_view reason) {
  return client::roll_back_workflow(*channel_, id, reason, false);
}

}  // namespace halfmq
