#include "broker/core/workflow/rules.hpp"

#include "broker/core/common/group_settings.hpp"
#include "broker/core/common/timers.hpp"
#include "proto/limits.hpp"

namespace halfmq::broker::rules {
namespace {

constexpr Duration kSagaTimeout = std::chrono::minutes(10);
constexpr Duration kBranchesTimeout = std::chrono::seconds(30);  // Branches hold reservations or locks.

wire::RetryPolicy default_retry() {
  wire::RetryPolicy retry;
  retry.set_max_attempts(10);
  retry.set_first_delay_ms(100);
  retry.set_max_delay_ms(30'000);
  return retry;
}

std::string clipped(std::string_view text) { return std::string(text.substr(0, wire::kMaxErrorBytes)); }

void enter(Workflow::Progress& progress, Workflow::StepState state, Time now) {
  progress.Clear();
  progress.set_state(state);
  progress.set_since(unix_ms(now));
}

// A workflow, with the change that is being made to it.
class Transition {
 public:
  Transition(const Workflow& workflow, Time now) : workflow_(workflow), now_(now) {
    for (const auto& step : workflow.steps()) states_.push_back(step.progress().state());
  }

  [[nodiscard]] std::optional<StepIndex> first_in(Workflow::StepState state) const {
    const auto found = std::ranges::find(states_, state);
    return found == states_.end() ? std::nullopt : std::optional(static_cast<StepIndex>(found - states_.begin()));
  }

  Change::Step& move(StepIndex index, Workflow::StepState state) {
    auto& step = *change_.add_steps();
    step.set_index(index);
    enter(*step.mutable_progress(), states_.at(index) = state, now_);
    return step;
  }

  // Ends what the step is doing.
  Change::Step& complete(StepIndex index) {
    if (states_.at(index) == Workflow::ACTING) return move(index, Workflow::DONE);
    return move(index, states_[index] == Workflow::CONFIRMING ? Workflow::CONFIRMED : Workflow::UNDONE);
  }

  Workflow::Standing& decide(Workflow::State state, Decider decider, std::string_view reason = "",
                             std::optional<StepIndex> at_fault = {}) {
    auto& standing = *change_.mutable_standing();
    standing.set_state(state);
    standing.set_decider(static_cast<wire::Decider>(decider));
    standing.set_decided_at(unix_ms(now_));
    standing.set_reason(clipped(reason));
    if (at_fault) standing.set_failed_step(*at_fault);
    return standing;
  }

  // Begins whatever comes next.
  [[nodiscard]] Change go_on() {
    const bool is_saga = workflow_.mode() == Workflow::SAGA;
    if (state() == Workflow::RUNNING && is_saga) {
      const auto next = first_in(Workflow::WAITING);
      if (next) {
        move(*next, Workflow::ACTING);
      } else {
        decide(Workflow::COMMITTING, Decider::coordinator);
      }
    }
    if (state() == Workflow::RUNNING) return std::move(change_);

    const bool commits = state() == Workflow::COMMITTING;
    const auto under_way = commits ? Workflow::CONFIRMING : Workflow::UNDOING;
    if (!is_saga || !commits) drive(under_way, is_saga);
    if (!first_in(under_way)) finish(commits ? Workflow::COMMITTED : Workflow::ROLLED_BACK);
    return std::move(change_);
  }

 private:
  [[nodiscard]] Workflow::State state() const {
    return (change_.has_standing() ? change_.standing() : workflow_.standing()).state();
  }

  void drive(Workflow::StepState under_way, bool one_at_a_time) {
    for (auto index = static_cast<StepIndex>(states_.size()); index-- > 0;) {
      if (states_[index] == Workflow::ACTING || states_[index] == Workflow::DONE) {
        move(index, under_way);
        // The broker decides the halves itself, with this very change.
        if (step_at(workflow_, index)->has_halves()) complete(index);
      }
      if (one_at_a_time && states_[index] == under_way) return;
    }
  }

  void finish(Workflow::State state) {
    if (!change_.has_standing()) *change_.mutable_standing() = workflow_.standing();
    change_.mutable_standing()->set_state(state);
    change_.mutable_standing()->set_finished_at(unix_ms(now_));
  }

  const Workflow& workflow_;
  Time now_;
  boost::container::small_vector<Workflow::StepState, 8> states_;
  Change change_;
};

bool is_running(const Workflow& workflow) { return workflow.standing().state() == Workflow::RUNNING; }

}  // namespace

bool is_finished(const Workflow::Standing& standing) {
  return standing.state() == Workflow::COMMITTED || standing.state() == Workflow::ROLLED_BACK;
}

bool is_empty(const Change& change) {
  return !change.has_standing() && !change.has_added() && !change.has_paused() && change.steps().empty();
}

bool awaits_command(const Workflow& workflow, const Workflow::Step& step) {
  const auto state = step.progress().state();
  return state == Workflow::CONFIRMING || state == Workflow::UNDOING ||
         (state == Workflow::ACTING && workflow.mode() == Workflow::SAGA);
}

const Workflow::Step* step_at(const Workflow& workflow, StepIndex index) {
  return std::cmp_less(index, workflow.steps_size()) ? &workflow.steps(static_cast<int>(index)) : nullptr;
}

std::uint64_t checksum_of(const Workflow& workflow) {
  if (workflow.checksum() != 0 || workflow.mode() != Workflow::SAGA || is_finished(workflow.standing()))
    return workflow.checksum();
  return checksum_of(workflow.input(), workflow.steps());
}

std::uint64_t checksum_of(std::string_view input, const google::protobuf::RepeatedPtrField<Workflow::Step>& steps) {
  std::uint64_t checksum = 0;
  const auto add = [&](std::string_view text) { checksum = storage::crc64(text, checksum + text.size() + 1); };
  for (const auto& step : steps) {
    add(step.service());
    add(step.name());
    add(step.input().empty() ? input : step.input());
  }
  return std::max<std::uint64_t>(checksum, 1);
}

Workflow started(const wire::WorkflowCall::Start& start, Time now) {
  Workflow workflow;
  const Duration usual = start.mode() == Workflow::SAGA ? kSagaTimeout : kBranchesTimeout;
  workflow.set_mode(start.mode());
  workflow.set_input(start.input());
  workflow.set_started_at(unix_ms(now));
  workflow.set_deadline(unix_ms(now + (start.timeout_ms() > 0 ? millis(start.timeout_ms()) : usual)));
  workflow.set_outcome_topic(start.outcome_topic());
  *workflow.mutable_retry() = merged(default_retry(), start.retry());
  for (const auto& asked : start.steps()) {
    auto& step = *workflow.add_steps();
    step.set_service(asked.service());
    step.set_name(asked.name());
    step.set_key(std::to_string(workflow.steps_size()));
    step.set_input(asked.input());
    if (workflow.steps_size() == 1) enter(*step.mutable_progress(), Workflow::ACTING, now);
  }
  workflow.set_checksum(checksum_of(workflow));
  return workflow;
}

Change joined(const Workflow::Step& branch, std::optional<TxnId> halves, Time now) {
  Change change;
  auto& step = *change.mutable_added();
  step.set_name(branch.name());
  enter(*step.mutable_progress(), halves ? Workflow::DONE : Workflow::ACTING, now);
  if (halves) {
    halves->copy_to(*step.mutable_halves());
    return change;
  }
  step.set_service(branch.service());
  step.set_key(branch.key());
  step.set_input(branch.input());
  step.set_database(branch.database());
  step.set_participant(branch.participant());
  return change;
}

Change succeeded(const Workflow& workflow, StepIndex index, std::string_view result, Time now,
                 std::string_view database) {
  Transition transition(workflow, now);
  auto& step = transition.complete(index);
  if (step.progress().state() == Workflow::DONE) {
    if (!result.empty()) step.set_result(std::string(result));
    // In any other database, the step's compensation would find no trace of it, and so undo nothing.
    if (!database.empty()) step.set_database(std::string(database.substr(0, wire::kMaxNameBytes)));
  }
  return transition.go_on();
}

Change resolved(const Workflow& workflow, StepIndex index, Time now) {
  Transition transition(workflow, now);
  transition.complete(index).mutable_progress()->set_by_hand(true);
  return transition.go_on();
}

Change refused(const Workflow& workflow, StepIndex index, std::string_view reason, Time now, bool reuses_id) {
  Transition transition(workflow, now);
  transition.move(index, Workflow::REFUSED).mutable_progress()->set_error(clipped(reason));
  transition.decide(Workflow::ROLLING_BACK, Decider::coordinator, reason, index).set_reuses_id(reuses_id);
  return transition.go_on();
}

Change failed(const Workflow& workflow, StepIndex index, std::string_view error, std::uint64_t luck, Time now) {
  Change change;
  auto& step = *change.add_steps();
  step.set_index(index);
  auto& progress = *step.mutable_progress() = step_at(workflow, index)->progress();
  progress.set_failures(progress.failures() + 1);
  progress.set_error(clipped(error));

  const wire::RetryPolicy& retry = workflow.retry();
  const Duration slowest = millis(retry.max_delay_ms());
  const Duration delay = progress.failures() >= retry.max_attempts()
                             ? slowest
                             : back_off(millis(retry.first_delay_ms()), slowest, progress.failures());
  // Add jitter, so that steps that failed together are not all retried together.
  progress.set_retry_at(unix_ms(now + delay - millis(luck % (to_millis(delay) / 2 + 1))));
  return change;
}

Change committed(const Workflow& workflow, Decider decider, Time now) {
  if (!is_running(workflow)) return {};
  Transition transition(workflow, now);
  if (const auto unready = transition.first_in(Workflow::ACTING)) {
    transition.decide(Workflow::ROLLING_BACK, Decider::coordinator, "it had not succeeded when the commit came",
                      unready);
  } else {
    transition.decide(Workflow::COMMITTING, decider);
  }
  return transition.go_on();
}

Change rolled_back(const Workflow& workflow, Decider decider, std::string_view reason, Time now) {
  if (!is_running(workflow)) return {};
  Transition transition(workflow, now);
  transition.decide(Workflow::ROLLING_BACK, decider, reason);
  return transition.go_on();
}

Change decided_before(const Workflow& workflow, bool has_committed, Time now) {
  if (!is_running(workflow)) return {};
  Transition transition(workflow, now);
  transition.decide(has_committed ? Workflow::COMMITTING : Workflow::ROLLING_BACK, Decider::coordinator,
                    has_committed ? "" : "it was rolled back before the broker was restored");
  return transition.go_on();
}

Change timed_out(const Workflow& workflow, Time now) {
  Transition transition(workflow, now);
  const auto unfinished = transition.first_in(Workflow::ACTING);
  const std::string error = unfinished ? step_at(workflow, *unfinished)->progress().error() : "";
  transition.decide(Workflow::ROLLING_BACK, Decider::coordinator,
                    "the deadline passed" + (error.empty() ? "" : "; the last error: " + error), unfinished);
  return transition.go_on();
}

}  // namespace halfmq::broker::rules
