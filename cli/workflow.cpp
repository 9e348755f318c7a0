#include <fmt/format.h>

#include <iostream>

#include "cli/describe.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {
namespace {

// JSON holds only UTF-8.
json::value as_text(const std::string& bytes) { return unless_empty(wire::utf8_or_printable(bytes)); }

// People count steps from 1.
json::value number_of(std::optional<std::size_t> step) { return step ? json::value(*step + 1) : json::value(); }

std::string title_of(const StepInfo& step) { return step.service.empty() ? step.name : step.service + "/" + step.name; }

bool is_under_way(const StepInfo& step) {
  return step.state == StepState::acting || step.state == StepState::confirming || step.state == StepState::undoing;
}

json::object summarise(const WorkflowInfo& workflow) {
  const auto current = workflow.stuck_step ? workflow.steps.begin() + static_cast<std::ptrdiff_t>(*workflow.stuck_step)
                                           : std::ranges::find_if(workflow.steps, is_under_way);
  const StepInfo step = current != workflow.steps.end() ? *current : StepInfo{};
  return {{"id", workflow.id},
          {"mode", to_string(workflow.mode)},
          {"state", to_string(workflow.state)},
          {"started_at", to_json(workflow.started_at)},
          {"stuck", workflow.stuck_step.has_value()},
          {"paused", workflow.paused},
          {"step", unless_empty(title_of(step))},
          {"failures", step.failures},
          {"error", as_text(step.error)}};
}

json::object describe_step(const Globals& globals, const StepInfo& step, std::size_t index) {
  json::object object{{"number", index + 1},
                      {"step", title_of(step)},
                      {"key", unless_empty(step.key)},
                      {"state", to_string(step.state)},
                      {"by_hand", step.resolved_by_hand},
                      {"at_work", step.is_at_work},
                      {"failures", step.failures},
                      {"retry_at", to_json(step.retry_at)},
                      {"input", as_text(step.input)},
                      {"result", as_text(step.result)},
                      {"error", as_text(step.error)}};
  if (globals.json) object["since"] = to_json(step.since);
  return object;
}

std::size_t only_step_under_way(const WorkflowInfo& workflow) {
  const auto count = std::ranges::count_if(workflow.steps, is_under_way);
  if (count == 1)
    return static_cast<std::size_t>(std::ranges::find_if(workflow.steps, is_under_way) - workflow.steps.begin());
  throw std::runtime_error(count == 0
                               ? "the workflow is waiting for no step"
                               : fmt::format("the workflow is waiting for {} steps; choose one with --step", count));
}

WorkflowInfo unfinished(Admin& admin, const std::string& id) {
  WorkflowInfo workflow = admin.workflow(id).value();
  if (workflow.finished_at) throw std::runtime_error("the workflow has finished");
  return workflow;
}

}  // namespace

void list_workflows(const Globals& globals, bool only_stuck) {
  json::array rows;
  for (const WorkflowInfo& workflow : connect_admin(globals).open_workflows(only_stuck).value())
    rows.push_back(summarise(workflow));
  print_listing(globals, std::move(rows),
                {"id", "mode", "state", "started_at", "stuck", "paused", "step", "failures", "error"},
                "-stuck,-paused");
}

void show_workflow(const Globals& globals, const std::string& id) {
  const WorkflowInfo workflow = connect_admin(globals).workflow(id).value();
  json::array steps;
  for (const StepInfo& step : workflow.steps) steps.push_back(describe_step(globals, step, steps.size()));
  const DecidedBy decider = workflow.decided_by;
  print_object(globals, {{"id", workflow.id},
                         {"mode", to_string(workflow.mode)},
                         {"state", to_string(workflow.state)},
                         {"paused", workflow.paused},
                         {"withheld", unless_empty(workflow.withheld)},
                         {"decided_by", decider == DecidedBy::producer
                                            ? "initiator"
                                            : unless_empty(decider == DecidedBy::nobody ? "" : to_string(decider))},
                         {"reason", as_text(workflow.reason)},
                         {"failed_step", number_of(workflow.failed_step)},
                         {"stuck_step", number_of(workflow.stuck_step)},
                         {"started_at", to_json(workflow.started_at)},
                         {"deadline", to_json(workflow.deadline)},
                         {"finished_at", to_json(workflow.finished_at)},
                         {"input", as_text(workflow.input)},
                         {"steps", std::move(steps)}});
}

void retry_workflow(const Globals& globals, const std::string& id) {
  Admin admin = connect_admin(globals);
  const WorkflowInfo workflow = unfinished(admin, id);
  admin.retry_workflow(id).value();
  const auto unserved = std::ranges::find_if(workflow.steps, &StepInfo::is_unserved);
  if (unserved == workflow.steps.end()) return print_done(globals, "workflow", id, "retried");
  throw std::runtime_error("no participant of service " + unserved->service + " is connected; the retry waits for one");
}

void pause_workflow(const Globals& globals, const std::string& id, bool paused) {
  Admin admin = connect_admin(globals);
  admin.pause_workflow(id, paused).value();
  const WorkflowInfo workflow = admin.workflow(id).value();
  print_done(globals, "workflow", id, paused ? "paused" : "resumed");
  for (const StepInfo& step : workflow.steps) {
    if (step.is_at_work)
      std::cerr << "A participant is still at work on " << wire::printable(title_of(step))
                << "; see 'halfmq workflow show'.\n";
  }
}

void resolve_workflow(const Globals& globals, const std::string& id, std::uint32_t number, bool force) {
  Admin admin = connect_admin(globals);
  const WorkflowInfo workflow = admin.workflow(id).value();
  const std::size_t index = number > 0 ? number - 1 : only_step_under_way(workflow);
  if (index >= workflow.steps.size())
    throw std::runtime_error(fmt::format("the workflow has only {} step(s)", workflow.steps.size()));
  const StepInfo& step = workflow.steps[index];
  if (!force && workflow.state != WorkflowState::running) {
    if (!workflow.paused || step.is_at_work)
      std::cerr << (workflow.paused ? "A participant is still at work on this step" : "The workflow is not paused")
                << ", so the step may also take effect by itself.\n";
    confirm(fmt::format("record that you have {} {} by hand",
                        step.state == StepState::confirming ? "confirmed" : "undone", title_of(step)));
  }
  admin.resolve_step(id, index).value();
  print_done(globals, fmt::format("step {} of workflow", index + 1), id, "resolved");
}

void abort_workflow(const Globals& globals, const std::string& id, const std::string& reason, bool force) {
  Admin admin = connect_admin(globals);
  if (!force) confirm("roll back workflow " + wire::in_quotes(id));
  admin.abort_workflow(id, reason).value();
  print_done(globals, "workflow", id, "aborted");
}

}  // namespace halfmq::cli
