#include "tests/simulator/workflow_actors.hpp"

namespace halfmq::test {

void InitiatorActor::act() {
  Luck& luck = world_.luck;
  if (closed()) {
    reopen();
    post(hello());
    for (Call& call : calls_) call.number.reset();
  }
  std::erase_if(calls_, [this](const Call& call) {
    const wire::Response* answer = call.number ? answer_to(*call.number) : nullptr;
    if (answer != nullptr) take_answer(call.request.workflow(), *answer);
    return answer != nullptr;
  });
  std::erase_if(tries_, [&](const auto& pending) {
    const bool now = world_.calm || !luck.one_in(4);
    if (now) try_and_vote(pending.first, pending.second);
    return now;
  });
  if (!world_.calm && calls_.size() < 8 && luck.one_in(2)) begin();
  for (Call& call : calls_) {
    if (!call.number && (world_.calm || !luck.one_in(5))) call.number = post(call.request);
  }
}

void InitiatorActor::begin() {
  Luck& luck = world_.luck;
  // Some ids are submitted again, sooner or later.
  const std::uint32_t number =
      started_ > 0 && luck.one_in(5) ? started_ - luck.below(std::min(started_, 8U)) : ++started_;
  const auto mode = static_cast<Workflow::Mode>(number % 3);
  const Strings steps{"left/a", "right/b", "left/c"};
  auto request = workflow_call::start("w" + std::to_string(number), mode, mode == Workflow::SAGA ? steps : Strings{},
                                      Duration(luck.one_in(4) ? 1 + luck.below(400) : 3000));
  auto& start = *request.mutable_workflow()->mutable_start();
  start.mutable_input()->append(number % 5 == 0 ? 700 : 0, '.');
  start.set_outcome_topic("outcomes");
  start.mutable_retry()->set_first_delay_ms(10);
  start.mutable_retry()->set_max_delay_ms(100);
  if (mode == Workflow::SAGA) request.mutable_workflow()->set_wait_ms(luck.below(1000));
  calls_.push_back({request, {}});
}

void InitiatorActor::take_answer(const wire::WorkflowCall& call, const wire::Response& answer) {
  if (answer.has_refusal()) {
    // Expected refusals: the broker has no room, or the workflow has expired.
    const auto code = answer.refusal().code();
    if (code != wire::Refusal::UNAVAILABLE && code != wire::Refusal::NOT_FOUND)
      throw Violation("refused: " + answer.refusal().reason());
    return;
  }
  const Workflow& workflow = answer.workflow();
  audit_.told(workflow);
  if (workflow.mode() == Workflow::SAGA) {
    if (!world_.calm && world_.luck.one_in(8)) calls_.push_back({workflow_call::decide(call.id(), false), {}});
    return;
  }
  if (call.has_start() && branched_.insert(workflow.serial()).second) add_branches(workflow);
  if (const auto step = wire::find_branch(workflow, call.join().step()); step && !call.join().step().service().empty())
    tries_.emplace_back(workflow, *step);
  // Decide mostly after a branch has voted, whatever the other branches are doing.
  if (world_.luck.one_in(call.has_vote() ? 2 : 12) && !call.has_decide()) {
    const bool commit = !world_.luck.one_in(5);
    if (commit) audit_.commit_sent(call.id());
    calls_.push_back({workflow_call::decide(call.id(), commit), {}});
  }
}

void InitiatorActor::add_branches(const Workflow& workflow) {
  for (const auto* step : {"left/a", "right/b"})
    calls_.push_back({workflow_call::join(workflow.id(), workflow.mode(), step), {}});
  if (world_.luck.one_in(2))
    calls_.push_back({workflow_call::publish(workflow.id(), "m", {"branches", workflow.id()}), {}});
}

void InitiatorActor::try_and_vote(const Workflow& workflow, std::uint32_t step) {
  wire::Command command;
  command.mutable_task()->set_serial(workflow.serial());
  command.mutable_task()->set_step(step);
  const bool done = audit_.act(command, world_.luck.one_in(10));
  // The branch may die before it votes.
  if (!world_.luck.one_in(10)) calls_.push_back({workflow_call::vote(workflow, step, !done), {}});
}

void ParticipantActor::act() {
  if (closed()) {
    reopen();
    question_.reset();
    post(hello());
    post(serve_request(service_, 1h, 3));
  }
  for (wire::Command& command : std::exchange(commands, {})) {
    audit_.commanded(command);
    held_.push_back(std::move(command));
  }
  std::erase_if(held_, [&](const wire::Command& command) {
    const bool now = world_.calm || !world_.luck.one_in(4);
    if (now) obey(command);
    return now;
  });
  look_for_orphans();
}

void ParticipantActor::obey(const wire::Command& command) {
  Luck& luck = world_.luck;
  const wire::Task& task = command.task();
  // Half of the failures come after the commit.
  const bool fails = !world_.calm && luck.one_in(5);
  bool done = true;
  if (!fails || luck.one_in(2)) {
    task.state() == Workflow::ACTING ? void(done = audit_.act(command, luck.one_in(8)))
                                     : audit_.finish(task.serial(), task.step(), task.state() == Workflow::CONFIRMING);
  }
  const auto ending = done ? wire::Report::DONE : wire::Report::REFUSED;
  const auto report =
      report_request(command, fails ? wire::Report::FAILED : ending, "result of " + std::to_string(task.step()));
  for (int copies = luck.one_in(8) ? 2 : 1; copies > 0; --copies) post(report);
}

void ParticipantActor::look_for_orphans() {
  if (const wire::Response* answer = question_ ? answer_to(*question_) : nullptr) {
    for (const auto serial : answer->judgement().commit()) audit_.judged(serial, true);
    for (const auto serial : answer->judgement().roll_back()) audit_.judged(serial, false);
    question_.reset();
  }
  if (question_ || audit_.prepared().empty() || !world_.luck.one_in(4)) return;
  wire::Request request;
  for (const auto& [serial, step] : audit_.prepared()) request.mutable_judge_branches()->add_serials(serial);
  question_ = post(request);
}

}  // namespace halfmq::test
