#include "broker/core/workflow/task_dispatcher.hpp"

#include <fmt/format.h>

#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kMaxCommandBytesOut = 8 * wire::kMiB;

void describe(const wire::Workflow& workflow, Task task, wire::Command& command) {
  const auto& step = *rules::step_at(workflow, task.step);
  command.mutable_task()->set_serial(raw(task.serial));
  command.mutable_task()->set_step(task.step);
  command.mutable_task()->set_state(task.state);
  command.set_workflow(workflow.id());
  command.set_mode(workflow.mode());
  command.set_name(step.name());
  command.set_key(step.key());
  command.set_input(step.input().empty() ? workflow.input() : step.input());
  command.set_attempt(step.progress().failures() + 1);
  command.set_database(step.database());
  command.set_checksum(workflow.mode() == wire::Workflow::SAGA ? rules::checksum_of(workflow) : step.checksum());
  command.clear_earlier();
  for (rules::StepIndex index = 0; workflow.mode() == wire::Workflow::SAGA && index < task.step; ++index)
    command.add_earlier(rules::step_at(workflow, index)->result());
}

}  // namespace

void TaskDispatcher::offer(Task task, Time due) {
  Offer& offer = offers_[task] = {};
  const wire::Workflow& workflow = workflow_of(task);
  const auto& progress = rules::step_at(workflow, task.step)->progress();
  if (const Time stuck_at = time_at(progress.since()) + stuck_after_;
      progress.failures() >= workflow.retry().max_attempts() || stuck_at <= host_.now()) {
    stuck_[task.serial].insert(task.step);
  } else {
    offer.stuck_timer = becoming_stuck_.start(stuck_at, task);
  }
  due <= host_.now() ? line_up(task, offer) : void(offer.place = retries_.start(due, task));
}

void TaskDispatcher::withdraw(Task task) {
  if (!offers_.erase(task)) return;
  to_serve_.insert(rules::step_at(workflow_of(task), task.step)->service());
  const auto stuck = stuck_.find(task.serial);
  if (stuck != stuck_.end() && stuck->second.erase(task.step) > 0 && stuck->second.empty()) stuck_.erase(stuck);
}

void TaskDispatcher::line_up(Task task, Offer& offer) {
  const wire::Workflow& workflow = workflow_of(task);
  const auto& step = *rules::step_at(workflow, task.step);
  Service& service = services_[step.service()];
  Line* line = &service.work;
  if (workflow.mode() == wire::Workflow::TWO_PHASE) {
    const auto preparer = std::ranges::find(service.members, step.participant(),
                                            [](const Member* member) { return member->terms.participant(); });
    line = preparer != service.members.end() ? &(*preparer)->own : &service.phase_two;
  }
  offer.place = line->start({}, task);
  to_serve_.insert(step.service());
}

void TaskDispatcher::attach(Participant& participant, const wire::Serve& serve) {
  refuse_if(wire::check_serve(serve));
  if (members_.contains(&participant))
    throw Refusal(wire::Refusal::CONFLICT, "this connection serves a service already");
  Service& service = services_[serve.service()];
  // A compensation would find no trace of its action in the other database, and so undo nothing.
  if (!service.members.empty() && service.members.front()->terms.database() != serve.database()) {
    throw Refusal(
        wire::Refusal::CONFLICT,
        fmt::format("service {} has participants with another database; give each database a service of its own",
                    serve.service()));
  }
  Member& member = members_[&participant];
  member.participant = &participant;
  member.terms = serve;
  service.members.push_back(&member);
  to_serve_.insert(serve.service());
  renew(participant);
}

void TaskDispatcher::renew(Participant& participant) {
  if (const auto member = members_.find(&participant); member != members_.end())
    member->second.lease = leases_.start(host_.now() + millis(member->second.terms.lease_ms()), &participant);
}

void TaskDispatcher::renew_all() {
  for (const auto& [participant, member] : members_) renew(*participant);
}

void TaskDispatcher::resume(Participant& participant) {
  if (const auto member = members_.find(&participant); member != members_.end())
    to_serve_.insert(member->second.terms.service());
}

std::vector<Task> TaskDispatcher::detach(Participant& participant) {
  const auto node = members_.extract(&participant);
  if (!node) return {};
  const Member& member = node.mapped();
  std::erase(services_.at(member.terms.service()).members, &member);
  to_serve_.insert(member.terms.service());
  while (const auto task = member.own.due({})) line_up(*task, offers_.at(*task));

  std::vector<Task> out;
  for (const Hands* hands : {&member.work, &member.phase_two}) {
    for (const auto& [task, bytes] : hands->held) {
      if (const Offer* offer = offers_.find(task); offer != nullptr && offer->holder == &member) out.push_back(task);
    }
  }
  std::ranges::sort(out);
  return out;
}

bool TaskDispatcher::release(Participant& participant, Task task) {
  const auto found = members_.find(&participant);
  if (found == members_.end()) return false;
  Member& member = found->second;
  for (Hands* hands : {&member.work, &member.phase_two}) {
    const auto held = hands->held.find(task);
    if (held == hands->held.end()) continue;
    hands->bytes -= held->second;
    hands->held.erase(held);
    to_serve_.insert(member.terms.service());
  }
  const Offer* offer = offers_.find(task);
  return offer != nullptr && offer->holder == &member;
}

bool TaskDispatcher::is_served(const std::string& service) const {
  const auto found = services_.find(service);
  return found != services_.end() && !found->second.members.empty();
}

bool TaskDispatcher::is_at_work(const std::string& service, Serial serial, rules::StepIndex step) const {
  const auto found = services_.find(service);
  if (found == services_.end()) return false;
  return std::ranges::any_of(found->second.members, [&](const Member* member) {
    const auto holds = [&](wire::Workflow::StepState state) {
      return member->work.held.contains({serial, step, state}) ||
             member->phase_two.held.contains({serial, step, state});
    };
    return holds(wire::Workflow::ACTING) || holds(wire::Workflow::CONFIRMING) || holds(wire::Workflow::UNDOING);
  });
}

void TaskDispatcher::advance() {
  for (int done = 0; done < kDuePerTurn; ++done) {
    const auto task = retries_.due(host_.now());
    if (!task) break;
    line_up(*task, offers_.at(*task));
  }
  for (int done = 0; done < kDuePerTurn; ++done) {
    const auto task = becoming_stuck_.due(host_.now());
    if (!task) break;
    offers_.at(*task).stuck_timer = {};
    stuck_[task->serial].insert(task->step);
  }
  for (const std::string& name : std::exchange(to_serve_, {})) {
    const auto found = services_.find(name);
    if (found == services_.end()) continue;
    Service& service = found->second;
    serve(service);
    if (service.members.empty() && service.work.empty() && service.phase_two.empty()) services_.erase(found);
  }
}

// The members take turns, until none can take any more.
void TaskDispatcher::serve(Service& service) {
  for (std::size_t passed = 0; passed < service.members.size();) {
    Member& member = *service.members[service.turn++ % service.members.size()];
    const bool took = hand_out(member.own, member, member.phase_two) ||
                      hand_out(service.phase_two, member, member.phase_two) ||
                      hand_out(service.work, member, member.work);
    passed = took ? 0 : passed + 1;
  }
}

bool TaskDispatcher::hand_out(Line& line, Member& member, Hands& hands) {
  auto task = line.due({});
  // A paused workflow's task leaves the line, and is offered again when the workflow is resumed.
  for (; task && workflow_of(*task).paused(); task = line.due({})) offers_.at(*task).place = {};
  if (!task || hands.held.size() >= member.terms.credit() || hands.bytes >= kMaxCommandBytesOut ||
      !member.participant->is_ready())
    return false;
  Offer& offer = offers_.at(*task);
  offer.place = {};
  offer.holder = &member;
  describe(workflow_of(*task), *task, command_);
  member.participant->command(command_);
  if (const auto [held, is_new] = hands.held.emplace(*task, command_.ByteSizeLong()); is_new)
    hands.bytes += held->second;
  return true;
}

}  // namespace halfmq::broker
