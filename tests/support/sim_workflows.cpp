#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace workflow_call {
namespace {

wire::Request about(const std::string& id) {
  wire::Request request;
  request.mutable_workflow()->set_id(id);
  return request;
}

void name_step(const std::string& text, Workflow::Step& step) {
  step.set_service(text.substr(0, text.find('/')));
  step.set_name(text.substr(text.find('/') + 1));
}

}  // namespace

wire::Request start(const std::string& id, Workflow::Mode mode, const Strings& steps, Duration timeout) {
  auto request = about(id);
  auto& asked = *request.mutable_workflow()->mutable_start();
  asked.set_mode(mode);
  asked.set_input("input of " + id);
  asked.set_timeout_ms(broker::to_millis(timeout));
  for (const std::string& step : steps) name_step(step, *asked.add_steps());
  return request;
}

wire::Request join(const std::string& id, Workflow::Mode mode, const std::string& step) {
  auto request = about(id);
  request.mutable_workflow()->mutable_join()->set_mode(mode);
  name_step(step, *request.mutable_workflow()->mutable_join()->mutable_step());
  return request;
}

wire::Request publish(const std::string& id, const std::string& branch, const Outgoing& message) {
  auto request = about(id);
  auto& asked = *request.mutable_workflow()->mutable_join();
  asked.mutable_step()->set_name(branch);
  *asked.mutable_messages() = SimProducer::send_request({}, {message}).send().messages();
  return request;
}

wire::Request vote(const Workflow& workflow, std::uint32_t step, bool refused) {
  auto request = about(workflow.id());
  auto& asked = *request.mutable_workflow()->mutable_vote();
  asked.set_serial(workflow.serial());
  asked.set_step(step);
  asked.set_refused(refused);
  asked.set_result("result of " + std::to_string(step));
  return request;
}

wire::Request decide(const std::string& id, bool commit) {
  auto request = about(id);
  request.mutable_workflow()->mutable_decide()->set_commit(commit);
  return request;
}

wire::Request show(const std::string& id) {
  auto request = about(id);
  request.mutable_workflow()->mutable_show();
  return request;
}

}  // namespace workflow_call

wire::Request serve_request(const std::string& service, Duration lease, std::uint32_t credit) {
  wire::Request request;
  request.mutable_serve()->set_service(service);
  request.mutable_serve()->set_credit(credit);
  request.mutable_serve()->set_lease_ms(broker::to_millis(lease));
  return request;
}

wire::Request report_request(const wire::Command& command, wire::Report::Ending ending, const std::string& text) {
  wire::Request request;
  auto& report = *request.mutable_reports()->add_items();
  *report.mutable_task() = command.task();
  report.set_ending(ending);
  report.set_text(text);
  return request;
}

std::string states_of(const Workflow& workflow) {
  std::string text = Workflow::State_Name(workflow.standing().state());
  for (const auto& step : workflow.steps()) text += " " + Workflow::StepState_Name(step.progress().state());
  return text;
}

Workflow SimInitiator::ask(const wire::Request& request) {
  const auto response = call(request);
  REQUIRE(response.refusal().reason().empty());
  return response.workflow();
}

Workflow SimInitiator::succeed(const std::string& id, Workflow::Mode mode, const std::string& step) {
  const Workflow joined = ask(workflow_call::join(id, mode, step));
  return ask(workflow_call::vote(joined, static_cast<std::uint32_t>(joined.steps_size() - 1)));
}

std::string SimInitiator::states(const std::string& id) {
  const auto response = call(workflow_call::show(id));
  return response.has_refusal() ? wire::Refusal::Code_Name(response.refusal().code()) : states_of(response.workflow());
}

SimParticipant::SimParticipant(SimBroker& broker, std::string service, Duration lease)
    : SimConnection(broker), service_(std::move(service)), lease_(lease) {
  reconnect();
}

void SimParticipant::reconnect() {
  reopen();
  call(hello());
  REQUIRE(attempt(serve_request(service_, lease_)) == "ok");
}

Strings SimParticipant::take() {
  sim().settle();
  Strings names;
  for (wire::Command& arrived : std::exchange(commands, {})) {
    names.push_back(arrived.workflow() + " " + arrived.name() + " " + Workflow::StepState_Name(arrived.task().state()));
    taken_[names.back()] = std::move(arrived);
  }
  return names;
}

void SimParticipant::report(const std::string& command, wire::Report::Ending ending, const std::string& text) {
  REQUIRE(attempt(report_request(taken_.at(command), ending, text)) == "ok");
}

Strings SimParticipant::drain() {
  Strings all;
  for (Strings names = take(); !names.empty(); names = take()) {
    for (const std::string& name : names) report(all.emplace_back(name));
  }
  return all;
}

}  // namespace halfmq::test
