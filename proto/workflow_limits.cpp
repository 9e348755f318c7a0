#include "proto/limits.hpp"
#include "proto/text.hpp"

namespace halfmq::wire {
namespace {

std::optional<Violation> check_text(std::string_view what, std::string_view text) {
  if (text.size() > kMaxNameBytes) return too_large(what, text.size(), kMaxNameBytes);
  if (!is_utf8(text)) return Violation{Refusal::INVALID, std::string(what) + " is not valid UTF-8"};
  return std::nullopt;
}

std::optional<Violation> check_data(std::string_view what, std::string_view bytes) {
  return bytes.size() > kMaxStepBytes ? std::optional(too_large(what, bytes.size(), kMaxStepBytes)) : std::nullopt;
}

std::optional<Violation> check_step(const Workflow::Step& step) {
  if (auto violation = check_name("service", step.service())) return violation;
  if (auto violation = check_name("step", step.name())) return violation;
  if (auto violation = check_text("the branch's key", step.key())) return violation;
  if (auto violation = check_text("the database's identity", step.database())) return violation;
  return check_data("the step's input", step.input());
}

std::optional<Violation> check_start(const WorkflowCall::Start& start) {
  const auto steps = static_cast<std::size_t>(start.steps_size());
  if (!Workflow::Mode_IsValid(start.mode())) return Violation{Refusal::INVALID, "this broker does not know that mode"};
  if ((start.mode() == Workflow::SAGA) == (steps == 0))
    return Violation{Refusal::INVALID, "a saga needs at least one step, and only a saga starts with steps"};
  if (steps > kMaxSteps) return too_large("the saga", steps, kMaxSteps, "steps");
  for (const auto& step : start.steps()) {
    if (auto violation = check_step(step)) return violation;
  }
  if (start.timeout_ms() > static_cast<std::uint64_t>(kMaxDelay.count()))
    return Violation{Refusal::TOO_LARGE, "a workflow's timeout can be at most 366 days"};
  if (auto violation = check_data("the input", start.input())) return violation;
  return start.outcome_topic().empty() ? std::nullopt : check_name("topic", start.outcome_topic());
}

std::optional<Violation> check_join(const WorkflowCall::Join& join) {
  const Workflow::Step& step = join.step();
  if (step.service().empty() ? !step.key().empty() || !step.database().empty() : !join.messages().empty())
    return Violation{Refusal::INVALID, "a branch is either a service's or has messages"};
  if (!step.service().empty()) return check_step(step);
  if (auto violation = check_name("branch", step.name())) return violation;
  return check_messages(join.messages());
}

}  // namespace

std::optional<Violation> check_workflow_call(const WorkflowCall& call) {
  if (call.id().empty()) return Violation{Refusal::INVALID, "the workflow's id is empty"};
  if (auto violation = check_text("the workflow's id", call.id())) return violation;
  if (call.has_start()) return check_start(call.start());
  if (call.has_join()) return check_join(call.join());
  return check_data("the result", call.vote().result());
}

std::optional<Violation> check_serve(const Serve& serve) {
  if (auto violation = check_name("service", serve.service())) return violation;
  if (auto violation = check_text("the database's identity", serve.database())) return violation;
  return check_credit_and_lease(serve.credit(), serve.lease_ms());
}

std::optional<std::uint32_t> find_branch(const Workflow& workflow, const Workflow::Step& branch) {
  for (std::uint32_t index = 0; const auto& step : workflow.steps()) {
    if (step.service() == branch.service() && step.name() == branch.name() && step.key() == branch.key()) return index;
    ++index;
  }
  return std::nullopt;
}

}  // namespace halfmq::wire
