#include "broker/core/workflow/coordinator.hpp"

#include <fmt/format.h>

#include "broker/state/base/features.hpp"
#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

using wire::Workflow;

constexpr int kCohortsPerRetention = 8;

std::string_view name_of(Workflow::Mode mode) {
  if (mode == Workflow::SAGA) return "a saga";
  return mode == Workflow::TCC ? "a TCC transaction" : "a two-phase commit";
}

[[noreturn]] void refuse_as(const Workflow& workflow, std::string_view what) {
  throw Refusal(wire::Refusal::CONFLICT, fmt::format("workflow {} {}", wire::in_quotes(workflow.id()), what));
}

std::uint64_t checksum_of(const wire::WorkflowCall::Join& join) {
  std::uint64_t checksum = storage::crc64(join.step().input());
  for (const auto& message : join.messages()) checksum = storage::crc64(message.SerializeAsString(), checksum);
  return checksum;
}

// Treating a different branch as a repeat would silently drop its work.
void require_true_repeat(const Workflow& workflow, const wire::WorkflowCall::Join& join) {
  const auto known = wire::find_branch(workflow, join.step());
  if (!known) return;
  const Workflow::Step& step = *rules::step_at(workflow, *known);
  if (step.database() != join.step().database()) refuse_as(workflow, "has that branch in another database");
  if (step.checksum() != checksum_of(join))
    refuse_as(workflow, "has that branch already, with other content; give each branch a name or a key of its own");
}

// Answering with the first outcome would report steps as done that never ran.
void require_same_saga(const Workflow& workflow, const wire::WorkflowCall::Start& start) {
  const auto is_same_step = [](const Workflow::Step& left, const Workflow::Step& right) {
    return left.service() == right.service() && left.name() == right.name();
  };
  const std::uint64_t checksum = rules::checksum_of(workflow);
  if (!std::ranges::equal(workflow.steps(), start.steps(), is_same_step) ||
      (checksum != 0 && checksum != rules::checksum_of(start.input(), start.steps())))
    refuse_as(workflow, "was submitted before, with other steps or inputs");
}

void require_fitting(const Workflow& workflow, const wire::WorkflowCall& call) {
  const bool is_saga = workflow.mode() == Workflow::SAGA;
  const bool is_branch = !call.join().step().service().empty();
  if ((call.has_start() && call.start().mode() != workflow.mode()) ||
      (is_branch && call.join().mode() != workflow.mode()) ||
      (is_saga && (call.has_join() || call.has_vote() || call.decide().commit())))
    refuse_as(workflow, fmt::format("is {}", name_of(workflow.mode())));
  if (call.has_join()) require_true_repeat(workflow, call.join());
  if (call.has_start() && is_saga) require_same_saga(workflow, call.start());
}

rules::Change count_vote(const Workflow& workflow, const wire::WorkflowCall::Vote& vote, Time now) {
  const Workflow::Step* step = rules::step_at(workflow, vote.step());
  if (vote.serial() != workflow.serial() || step == nullptr || step->progress().state() != Workflow::ACTING) return {};
  return vote.refused() ? rules::refused(workflow, vote.step(), vote.result(), now, vote.reuses_id())
                        : rules::succeeded(workflow, vote.step(), vote.result(), now);
}

rules::Change resolve(const Workflow& workflow, rules::StepIndex index, Time now) {
  const Workflow::Step* step = rules::step_at(workflow, index);
  if (step == nullptr) refuse_as(workflow, "has no such step");
  if (workflow.standing().state() == Workflow::RUNNING)
    refuse_as(workflow, "has not been decided; retry it, or roll it back");
  const auto state = step->progress().state();
  if (state == Workflow::CONFIRMED || state == Workflow::UNDONE) return {};
  if (!rules::awaits_command(workflow, *step)) refuse_as(workflow, "is not waiting for that step");
  return rules::resolved(workflow, index, now);
}

wire::Outgoing announcement_of(const Workflow& workflow) {
  wire::Outgoing message;
  message.set_topic(workflow.outcome_topic());
  auto& content = *message.mutable_content();
  const auto& standing = workflow.standing();
  content.set_body(workflow.id());
  content.add_keys(workflow.id());
  content.set_tag(standing.state() == Workflow::COMMITTED ? "committed" : "rolled_back");
  const auto add = [&](const std::string& name, const std::string& value) {
    auto& property = *content.add_properties();
    property.set_name(name);
    property.set_value(wire::utf8_or_printable(value));
  };
  if (!standing.reason().empty()) add("reason", standing.reason());
  if (standing.has_failed_step()) {
    const auto& step = *rules::step_at(workflow, standing.failed_step());
    add("failed_step", step.service() + "/" + step.name());
  }
  return message;
}

Task task_of(const Workflow& workflow, rules::StepIndex index) {
  return {Serial{workflow.serial()}, index, rules::step_at(workflow, index)->progress().state()};
}

}  // namespace

Coordinator::Coordinator(Journal& journal, Parts parts, Catalog& catalog, Host& host, WorkflowLimits limits,
                         Retention retention)
    : journal_(journal),
      workflows_(journal.state().workflows()),
      parts_(parts),
      catalog_(catalog),
      host_(host),
      limits_(limits),
      retention_(retention) {
  for (const auto& [serial, open] : workflows_.open()) take_up(open.workflow);
}

Coordinator::Standing Coordinator::serve(const wire::WorkflowCall& call, const std::string& user) {
  const bool is_operators =
      call.has_query() || call.has_show() || call.has_resolve() || call.has_pause() || call.decide().by_operator();
  refuse_if_held(journal_.state().is_held() && (!is_operators || call.wait_ms() > 0));
  if (const OpenWorkflow* open = workflows_.find(call.id())) {
    require_fitting(open->workflow, call);
    enact(open->workflow, decide(open->workflow, call));
  }
  if (workflows_.find(call.id()) == nullptr) {
    // A workflow that has just finished is still in memory, so this does not throw NotLoaded after the change above.
    if (auto finished = workflows_.finished(call.id(), journal_.state().log_start())) {
      require_fitting(*finished, call);
      // Whoever pauses it may be about to do by hand what has just been done.
      if (call.pause()) refuse_as(*finished, "has finished");
      return std::move(*finished);
    }
    if (!call.has_start()) {
      throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("there is no workflow {}: it never started, or has expired",
                                                          wire::in_quotes(call.id())));
    }
    start(call, user);
  }
  return Serial{workflows_.find(call.id())->workflow.serial()};
}

void Coordinator::require_room(std::size_t bytes, Work work) {
  if (workflows_.open_bytes() + bytes > limits_.open_bytes) {
    throw Refusal(
        wire::Refusal::UNAVAILABLE,
        fmt::format("open workflows hold their limit of {} bytes; see 'halfmq workflow list'", limits_.open_bytes));
  }
  parts_.space.require_room(bytes, work);
}

void Coordinator::start(const wire::WorkflowCall& call, const std::string& user) {
  if (workflows_.open().size() >= limits_.open) {
    throw Refusal(
        wire::Refusal::UNAVAILABLE,
        fmt::format("the broker holds its limit of {} open workflows; see 'halfmq workflow list'", limits_.open));
  }
  Workflow workflow = rules::started(call.start(), host_.now());
  require_room(workflow.ByteSizeLong(), Work::starts);
  if (!workflow.outcome_topic().empty()) catalog_.topic_to_send_to(workflow.outcome_topic());
  workflow.set_id(call.id());
  workflow.set_owner(user);
  workflow.set_serial(journal_.next_number());

  record::Record record;
  record.mutable_workflow_stated()->set_serial(workflow.serial());
  journal_.write(record, std::array<const google::protobuf::MessageLite*, 1>{&workflow});
  take_up(workflow);
}

rules::Change Coordinator::decide(const Workflow& workflow, const wire::WorkflowCall& call) {
  const Time now = host_.now();
  const Decider decider = call.decide().by_operator() ? Decider::human : Decider::producer;
  switch (call.kind_case()) {
    case wire::WorkflowCall::kJoin:
      return join(workflow, call.join());
    case wire::WorkflowCall::kVote:
      return count_vote(workflow, call.vote(), now);
    case wire::WorkflowCall::kDecide:
      return call.decide().commit() ? rules::committed(workflow, decider, now)
                                    : rules::rolled_back(workflow, decider, call.decide().reason(), now);
    case wire::WorkflowCall::kResolve:
      return resolve(workflow, call.resolve().step(), now);
    case wire::WorkflowCall::kRetry:
      if (workflow.paused()) refuse_as(workflow, "is paused; resume it instead");
      offer_all(workflow, now);
      return {};
    case wire::WorkflowCall::kPause:
      return pause(workflow, call.pause());
    case wire::WorkflowCall::KIND_NOT_SET:
      throw Refusal(wire::Refusal::INVALID, "this broker does not know the request");
    default:
      return {};
  }
}

rules::Change Coordinator::pause(const Workflow& workflow, bool paused) const {
  require_feature(journal_.state().members(), Feature::pauses, "paused workflows");
  rules::Change change;
  if (paused != workflow.paused()) change.set_paused(paused);
  return change;
}

rules::Change Coordinator::join(const Workflow& workflow, const wire::WorkflowCall::Join& join) {
  const bool has_messages = join.step().service().empty();
  rules::Change change =
      rules::joined(join.step(), has_messages ? std::optional(ids_.next()) : std::nullopt, host_.now());
  change.mutable_added()->set_checksum(checksum_of(join));
  if (wire::find_branch(workflow, change.added())) return {};
  if (workflow.standing().state() != Workflow::RUNNING) return {};
  if (std::cmp_greater_equal(workflow.steps_size(), wire::kMaxSteps))
    throw Refusal(wire::Refusal::TOO_LARGE, fmt::format("a workflow can have at most {} branches", wire::kMaxSteps));
  require_room(change.ByteSizeLong(), Work::finishes);
  if (has_messages) parts_.publisher.hold_branch(TxnId::from(change.added().halves()), workflow.id(), join.messages());
  return change;
}

void Coordinator::take_report(Participant& participant, const wire::Report& report, std::string_view database) {
  const Task task = Task::from(report.task());
  const bool had_it = parts_.task_dispatcher.release(participant, task);
  const OpenWorkflow* open = workflows_.find(task.serial);
  const Workflow::Step* step = open != nullptr ? rules::step_at(open->workflow, task.step) : nullptr;
  if (step == nullptr || step->progress().state() != task.state || !rules::awaits_command(open->workflow, *step))
    return;

  const Workflow& workflow = open->workflow;
  if (report.ending() == wire::Report::DONE && report.text().size() <= wire::kMaxStepBytes) {
    enact(workflow, rules::succeeded(workflow, task.step, report.text(), host_.now(), database));
  } else if (report.ending() == wire::Report::REFUSED && task.state == Workflow::ACTING) {
    enact(workflow, rules::refused(workflow, task.step, report.text(), host_.now(), report.reuses_id()));
  } else if (had_it) {
    fail(workflow, task, report.ending() == wire::Report::DONE ? "the result is too large" : report.text());
  }
}

void Coordinator::dismiss(Participant& participant, bool lost) {
  for (const Task task : parts_.task_dispatcher.detach(participant)) {
    lost ? fail(workflows_.open().at(task.serial).workflow, task, "its participant vanished")
         : parts_.task_dispatcher.offer(task, host_.now());
  }
}

void Coordinator::fail(const Workflow& workflow, Task task, std::string_view error) {
  enact(workflow, rules::failed(workflow, task.step, error, host_.random(), host_.now()));
  const Workflow::Step& step = *rules::step_at(workflow, task.step);
  if (step.progress().failures() != workflow.retry().max_attempts()) return;
  host_.warn(fmt::format("workflow {} is stuck at {}/{} after {} attempts: {}", wire::in_quotes(workflow.id()),
                         step.service(), step.name(), step.progress().failures(),
                         wire::printable(step.progress().error())));
}

void Coordinator::enact(const Workflow& workflow, rules::Change change) {
  if (rules::is_empty(change)) return;
  for (const auto& step : change.steps()) parts_.task_dispatcher.withdraw(task_of(workflow, step.index()));
  if (change.has_standing() && running_.erase(Serial{workflow.serial()}))
    decide_halves(workflow, change.standing().state());
  if (rules::is_finished(change.standing())) return finish(workflow, change);

  record::Record record;
  change.set_serial(workflow.serial());
  const auto& changed = *record.mutable_workflow_changed() = std::move(change);
  journal_.write(record);
  for (const auto& step : changed.steps()) offer(workflow, step.index());
  if (changed.has_paused() && !changed.paused()) resume(workflow);
}

void Coordinator::decide_halves(const Workflow& workflow, Workflow::State state) {
  const bool commits = state == Workflow::COMMITTING || state == Workflow::COMMITTED;
  for (const auto& step : workflow.steps()) {
    const TxnId id = TxnId::from(step.halves());
    // A repair may have reported the half messages lost.
    if (step.has_halves() && journal_.state().transactions().held(id) != nullptr)
      parts_.publisher.decide(id, commits ? Verdict::commit : Verdict::roll_back, Decider::coordinator);
  }
}

void Coordinator::finish(Workflow workflow, const rules::Change& change) {
  workflow.set_checksum(rules::checksum_of(workflow));
  apply_change(change, workflow);
  drop_inputs(workflow);
  workflow.clear_paused();
  if (workflow.mode() == Workflow::SAGA) {
    for (auto& step : *workflow.mutable_steps()) step.clear_database();
  }
  workflow.set_cohort(workflows_.cohorts().back().number());
  record::Record record;
  record.mutable_workflow_stated()->set_serial(workflow.serial());
  record.mutable_workflow_stated()->set_cohort(workflow.cohort());
  journal_.write(record, std::array<const google::protobuf::MessageLite*, 1>{&workflow});
  if (!workflow.outcome_topic().empty()) parts_.publisher.announce(ids_.next(), announcement_of(workflow));
  parts_.waiters.finished(workflow);
}

void Coordinator::take_up(const Workflow& workflow) {
  const Serial serial{workflow.serial()};
  if (workflow.standing().state() == Workflow::RUNNING)
    running_[serial] = deadlines_.start(time_at(workflow.deadline()), serial);
  offer_all(workflow);
}

void Coordinator::resume(const Workflow& workflow) {
  for (rules::StepIndex index = 0; std::cmp_less(index, workflow.steps_size()); ++index) {
    if (!parts_.task_dispatcher.is_held(task_of(workflow, index))) offer(workflow, index, host_.now());
  }
}

void Coordinator::offer_all(const Workflow& workflow, std::optional<Time> due) {
  for (rules::StepIndex index = 0; std::cmp_less(index, workflow.steps_size()); ++index) offer(workflow, index, due);
}

void Coordinator::offer(const Workflow& workflow, rules::StepIndex index, std::optional<Time> due) {
  const Workflow::Step& step = *rules::step_at(workflow, index);
  if (!rules::awaits_command(workflow, step)) return;
  parts_.task_dispatcher.offer(task_of(workflow, index), due.value_or(time_at(step.progress().retry_at())));
}

Duration Coordinator::next_cohort() const {
  if (workflows_.finished_bytes() == 0) return kForever;
  const auto& cohorts = workflows_.cohorts();
  const Duration last_closed = cohorts.size() > 1 ? millis(cohorts[cohorts.size() - 2].closed_ms()) : Duration{};
  return last_closed + std::max(retention_.outcomes / kCohortsPerRetention, 2 * Journal::kUptimeStep);
}

void Coordinator::close_cohort() {
  const auto& cohorts = workflows_.cohorts();
  const auto stays = std::find_if(cohorts.begin(), std::prev(cohorts.end()), [this](const record::Cohort& cohort) {
    return journal_.uptime() < millis(cohort.closed_ms()) + retention_.outcomes + Journal::kUptimeStep;
  });
  record::Record record;
  record.mutable_cohort_closed()->set_expired_below(stays->number());
  journal_.write(record);
}

void Coordinator::enforce_deadlines() {
  const Time revision{millis(parts_.generations.revision())};
  for (int done = 0; done < kDuePerTurn; ++done) {
    const auto serial = postponed_.next() < revision ? postponed_.due(revision) : deadlines_.due(host_.now());
    if (!serial) break;
    const Workflow& workflow = workflows_.open().at(*serial).workflow;
    const Time deadline = parts_.generations.deadline_of(workflow);
    const bool is_restored = raw(*serial) <= journal_.state().last_restore().last_known();
    if (deadline == kNever && !is_restored && !std::exchange(has_warned_of_postponing_, true)) {
      host_.warn(
          fmt::format("workflow {} is past its deadline; it and others like it wait until a database of theirs shows "
                      "that this broker has not gone back",
                      wire::in_quotes(workflow.id())));
    }
    if (deadline <= host_.now()) {
      enact(workflow, rules::timed_out(workflow, host_.now()));
    } else {
      running_[*serial] =
          deadline == kNever ? postponed_.start(revision, *serial) : deadlines_.start(deadline, *serial);
    }
  }
}

void Coordinator::advance() {
  while (Participant* participant = parts_.task_dispatcher.lapsed()) {
    dismiss(*participant, true);
    participant->evicted("the participant's lease expired");
  }
  enforce_deadlines();
  if (journal_.uptime() >= next_cohort()) close_cohort();
  parts_.waiters.advance();
  parts_.task_dispatcher.advance();
}

Time Coordinator::next_deadline() const {
  if (postponed_.next() < Time{millis(parts_.generations.revision())}) return {};
  return std::min({deadlines_.next(), journal_.time_of(next_cohort()), parts_.waiters.next_deadline(),
                   parts_.task_dispatcher.next_deadline()});
}

}  // namespace halfmq::broker
