#include "broker/protocols/native/workflow_session.hpp"

#include <fmt/format.h>

#include "broker/protocols/native/rights.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kMaxQueuedCalls = 4096;
constexpr std::size_t kMaxQueuedBytes = 4 * wire::kMiB;
constexpr std::size_t kMaxWaitingCalls = 100'000;

std::string audit_line_of(const wire::WorkflowCall& call) {
  if (call.has_resolve())
    return fmt::format("resolved step {} of workflow {}", call.resolve().step() + 1, wire::in_quotes(call.id()));
  if (call.has_retry()) return "retried workflow " + wire::in_quotes(call.id());
  if (call.has_pause()) return (call.pause() ? "paused workflow " : "resumed workflow ") + wire::in_quotes(call.id());
  if (!call.decide().by_operator()) return "";
  return fmt::format("asked to {} workflow {}", call.decide().commit() ? "commit" : "abort",
                     wire::in_quotes(call.id()));
}

}  // namespace

bool WorkflowSession::take(wire::Request& request) {
  const auto is_full = [this] { return queue_.size() >= kMaxQueuedCalls || queued_.bytes() >= kMaxQueuedBytes; };
  if (is_full()) std::ignore = catch_up();
  if (is_full()) return false;
  wire::WorkflowCall& call = *request.mutable_workflow();
  core_.state.workflows().is_loading(call.id());  // This starts the load, so that queued calls load side by side.
  const std::size_t bytes = call.ByteSizeLong();
  queued_.set(queued_.bytes() + bytes);
  queue_.push_back({request.call(), bytes, std::move(call)});
  return true;
}

bool WorkflowSession::catch_up() {
  for (; !queue_.empty() && !session_.is_backed_up(); queue_.pop_front()) {
    const auto& [number, bytes, call] = queue_.front();
    if (core_.state.workflows().is_loading(call.id())) return true;
    serve(number, call);
    queued_.set(queued_.bytes() - bytes);
  }
  return false;
}

void WorkflowSession::serve(std::uint64_t number, const wire::WorkflowCall& call) {
  wire::Response response;
  response.set_call(number);
  try {
    if (call.wait_ms() > 0 && waiting_ >= kMaxWaitingCalls)
      throw Refusal(wire::Refusal::UNAVAILABLE,
                    fmt::format("at most {} calls can wait on one connection", kMaxWaitingCalls));
    refuse_if(wire::check_workflow_call(call));
    const auto require_right = [&] { Rights(caller_, core_.state).to_call(call); };
    const bool only_looks = (call.has_query() || call.has_show()) && call.wait_ms() == 0;
    if (!only_looks) require_right();
    const std::string withheld = only_looks ? caller_.lacking_as_monitor(require_right) : "";
    auto standing = core_.coordinator.serve(call, caller_.name());
    session_.audit(audit_line_of(call));
    const Serial* open = std::get_if<Serial>(&standing);
    const bool joins = call.has_join() || call.has_vote();
    if (open != nullptr && call.wait_ms() > 0 && !joins) {
      ++waiting_;
      return core_.waiters.add(*this, number, *open, millis(std::min(call.wait_ms(), to_millis(wire::kMaxWait))));
    }
    *response.mutable_workflow() =
        open != nullptr ? core_.queries.describe(*open) : std::get<wire::Workflow>(std::move(standing));
    if (!withheld.empty()) response.mutable_workflow()->set_withheld(withheld);
    if (!call.has_show() || !withheld.empty()) drop_inputs(*response.mutable_workflow());
    to_wall_time(*response.mutable_workflow(), core_.state.clock_skew());
    // A service learns no other service's results by joining.
    for (auto& step : *response.mutable_workflow()->mutable_steps()) {
      if (!withheld.empty() || (joins && !caller_.may(Right::consume, Resource::group, step.service())))
        step.clear_result();
    }
  } catch (const Refusal& refusal) {
    describe(refusal, response);
  }
  responses_.add(response);
}

void WorkflowSession::close(bool lost) {
  queue_.clear();
  queued_.set(0);
  if (std::exchange(waiting_, 0) > 0) core_.waiters.remove(*this);
  core_.coordinator.dismiss(*this, lost);
}

void WorkflowSession::command(const wire::Command& command) {
  *command_.mutable_command() = command;
  push(command_);
}

void WorkflowSession::answer(std::uint64_t call, const wire::Workflow& workflow) {
  --waiting_;
  if (session_.is_backed_up()) {
    wire::WorkflowCall later;
    later.set_id(workflow.id());
    later.mutable_query();
    return queue_.push_back({call, 0, std::move(later)});
  }
  answer_.set_call(call);
  to_wall_time(*answer_.mutable_workflow() = workflow, core_.state.clock_skew());
  push(answer_);
}

void WorkflowSession::push(wire::Response& reused) {
  responses_.add(reused);
  if (std::cmp_greater(reused.GetCachedSize(), Bodies::kWorthSharing)) reused.Clear();  // Frees a large buffer.
  session_.changed();
}

}  // namespace halfmq::broker
