#include <set>

#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace {

using wire::Report;

wire::Request abc(const std::string& id = "w", Duration timeout = {}) {
  return workflow_call::start(id, Workflow::SAGA, {"shop/a", "shop/b", "shop/c"}, timeout);
}

struct SagaStage {
  void restart(Restart how) {
    sim.restart(how);
    initiator.reconnect();
    shop.reconnect();
  }

  // Requires that this command alone has come.
  void answer(const std::string& command, Report::Ending ending = Report::DONE, const std::string& text = "") {
    REQUIRE(shop.take() == Strings{command});
    shop.report(command, ending, text);
  }

  SimBroker sim{SimBroker::cramped()};
  SimInitiator initiator{sim};
  SimParticipant shop{sim, "shop"};
};

TEST_CASE_METHOD(SagaStage, "a saga runs one step at a time, and passes the results on") {
  auto request = abc();
  request.mutable_workflow()->mutable_start()->mutable_steps(1)->set_input("its own");
  request.mutable_workflow()->set_wait_ms(60'000);
  const auto waiting = initiator.post(request);
  answer("w a ACTING", Report::DONE, "one");
  answer("w b ACTING", Report::DONE, "two");
  CHECK(initiator.answer_to(waiting) == nullptr);
  answer("w c ACTING");

  CHECK(shop.command("w b ACTING").input() == "its own");
  const auto& last = shop.command("w c ACTING");
  CHECK(last.input() == "input of w");
  CHECK(Strings(last.earlier().begin(), last.earlier().end()) == Strings{"one", "two"});
  REQUIRE(initiator.answer_to(waiting) != nullptr);
  CHECK(states_of(initiator.answer_to(waiting)->workflow()) == "COMMITTED DONE DONE DONE");
}

TEST_CASE_METHOD(SagaStage, "a refusal compensates in reverse, across a restart at every boundary") {
  const Restart how = EACH_RESTART;
  auto request = abc();
  request.mutable_workflow()->mutable_start()->set_outcome_topic("outcomes");
  initiator.ask(request);
  for (const std::string command : {"w a ACTING", "w b ACTING", "w c ACTING", "w b UNDOING", "w a UNDOING"}) {
    REQUIRE(shop.take() == Strings{command});
    restart(how);
    answer(command, command == "w c ACTING" ? Report::REFUSED : Report::DONE, "text of " + command);
  }
  restart(how);

  const Workflow outcome = initiator.ask(workflow_call::show("w"));
  CHECK(states_of(outcome) == "ROLLED_BACK UNDONE UNDONE REFUSED");
  CHECK(outcome.standing().failed_step() == 2);
  CHECK(outcome.standing().reason() == "text of w c ACTING");
  CHECK(shop.take().empty());

  SimConsumer watcher(sim, {.topic = "outcomes", .tags = {"rolled_back"}});
  REQUIRE(watcher.take() == Strings{"w"});
  CHECK_THAT(watcher.last_delivery_of("w").content(), Mentions("shop/c") && Mentions("text of w c ACTING"));
}

TEST_CASE_METHOD(SagaStage, "a step whose replies are lost until the deadline is compensated, with those before it") {
  initiator.ask(abc("w", 5s));
  answer("w a ACTING");
  REQUIRE(shop.take() == Strings{"w b ACTING"});
  sim.pass(5s);
  shop.report("w b ACTING");  // Too late.
  CHECK(shop.drain() == Strings{"w b UNDOING", "w a UNDOING"});
  const Workflow outcome = initiator.ask(workflow_call::show("w"));
  CHECK(states_of(outcome) == "ROLLED_BACK UNDONE UNDONE WAITING");
  CHECK(outcome.standing().failed_step() == 1);
}

TEST_CASE_METHOD(SagaStage, "technical errors are retried with capped and jittered back-off, and refuse nothing") {
  initiator.ask(abc("w", 1h));
  std::set<std::int64_t> capped;
  for (int failures = 1; failures <= 20; ++failures) {
    answer("w a ACTING", Report::FAILED, "no route");
    const auto delay =
        broker::time_at(initiator.ask(workflow_call::show("w")).steps(0).progress().retry_at()) - sim.now();
    const Duration longest = std::min<Duration>(100ms * (1 << (failures - 1)), 30s);
    CHECK((delay >= longest / 2 && delay <= longest));
    if (longest == 30s) capped.insert(delay.count());
    sim.pass(delay - 1ms);
    CHECK(shop.take().empty());
    sim.pass(1ms);
  }
  CHECK(capped.size() > 1);
  shop.drain();
  CHECK(initiator.states("w") == "COMMITTED DONE DONE DONE");
}

TEST_CASE_METHOD(SagaStage, "a compensation that keeps failing is listed as stuck, and goes on until it is resolved") {
  auto request = abc();
  request.mutable_workflow()->mutable_start()->mutable_retry()->set_max_attempts(2);
  initiator.ask(request);
  answer("w a ACTING");
  answer("w b ACTING");
  answer("w c ACTING", Report::REFUSED);
  wire::Request list;
  list.mutable_list_workflows()->set_only_stuck(true);
  answer("w b UNDOING", Report::REFUSED, "a compensation cannot refuse");
  CHECK(initiator.call(list).workflows().items().empty());
  sim.pass(100ms);
  answer("w b UNDOING", Report::FAILED, "ledger closed");
  restart(EACH_RESTART);

  const auto stuck = initiator.call(list).workflows().items();
  REQUIRE(stuck.size() == 1);
  CHECK(stuck[0].stuck_step() == 1);
  CHECK(stuck[0].steps(1).progress().error() == "ledger closed");
  sim.pass(14s);
  CHECK(shop.take().empty());
  sim.pass(16s);
  answer("w b UNDOING", Report::FAILED);
  request.mutable_workflow()->mutable_retry();
  initiator.ask(request);
  answer("w b UNDOING", Report::FAILED);

  request.mutable_workflow()->mutable_resolve()->set_step(0);
  CHECK_THAT(initiator.attempt(request), Mentions("is not waiting for that step"));
  request.mutable_workflow()->mutable_resolve()->set_step(1);
  CHECK(initiator.ask(request).steps(1).progress().by_hand());
  CHECK(shop.drain() == Strings{"w a UNDOING"});
  CHECK(initiator.states("w") == "ROLLED_BACK UNDONE UNDONE REFUSED");
}

TEST_CASE_METHOD(SagaStage, "a dead service delays no other workflow, and is named") {
  for (const std::string& id : numbers(1, 300)) initiator.post(workflow_call::start(id, Workflow::SAGA, {"dead/a"}));
  initiator.ask(abc());
  CHECK(shop.drain().size() == 3);
  sim.pass(5min);
  const Workflow waiting = initiator.ask(workflow_call::show("1"));
  CHECK(waiting.has_stuck_step());
  CHECK(waiting.steps(0).progress().error() == "no participant of service dead is connected");
  CHECK(SimParticipant(sim, "dead").drain().size() == 300);
}

TEST_CASE_METHOD(SagaStage, "a frozen participant's command goes to another") {
  SimParticipant frozen(sim, "bank", 1s);
  initiator.ask(workflow_call::start("w", Workflow::SAGA, {"bank/pay"}));
  REQUIRE(frozen.take().size() == 1);
  SimParticipant other(sim, "bank");
  sim.pass(1100ms);
  CHECK(frozen.goodbye == "the participant's lease expired");
  CHECK(other.drain() == Strings{"w pay ACTING"});
  CHECK(other.command("w pay ACTING").attempt() == 2);
}

TEST_CASE_METHOD(SagaStage, "a saga's id that is submitted again gives the first outcome, unless it is another saga") {
  initiator.ask(abc());
  auto other_input = abc();
  other_input.mutable_workflow()->mutable_start()->mutable_steps(2)->set_input("other");
  const auto is_conflict = Catch::Equals("CONFLICT: workflow 'w' was submitted before, with other steps or inputs");
  CHECK_THAT(initiator.attempt(other_input), is_conflict);
  answer("w a ACTING", Report::REFUSED, "first");
  restart(EACH_RESTART);
  CHECK(initiator.ask(abc()).standing().reason() == "first");
  CHECK_THAT(initiator.attempt(other_input), is_conflict);
  CHECK_THAT(initiator.attempt(workflow_call::start("w", Workflow::SAGA, {"shop/other"})), is_conflict);
  CHECK(initiator.attempt(workflow_call::start("w", Workflow::TCC)) == "CONFLICT: workflow 'w' is a saga");
  CHECK(shop.take().empty());
}

TEST_CASE_METHOD(SagaStage, "calls that wait are all answered, though their answers do not fit the buffer at once") {
  auto request = workflow_call::start("w", Workflow::SAGA, {"shop/a"});
  request.mutable_workflow()->set_wait_ms(60'000);
  std::uint64_t last = 0;
  for (int count = 0; count < 1000; ++count) last = initiator.post(request);
  answer("w a ACTING", Report::DONE, std::string(wire::kMaxStepBytes, 'x'));
  REQUIRE(initiator.answer_to(last) != nullptr);
  CHECK(states_of(initiator.answer_to(last)->workflow()) == "COMMITTED DONE");
}

TEST_CASE("finished workflows expire, and open ones outlive every segment") {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.retention = {.messages = 1min, .outcomes = 5min};
  SimBroker sim(options);
  SimInitiator initiator(sim);
  SimParticipant shop(sim, "shop");
  initiator.ask(workflow_call::start("open", Workflow::SAGA, {"shop/a", "away/b"}, 24h));
  for (const std::string& id : numbers(1, 120)) {
    initiator.ask(abc(id));
    shop.drain();
    sim.pass(10s);
  }
  CHECK(sim.disk.segments().size() < 40);
  sim.restart(EACH_RESTART);
  initiator.reconnect();
  CHECK(initiator.states("1") == "NOT_FOUND");
  for (const std::string& id : numbers(92, 120)) CHECK(initiator.states(id) == "COMMITTED DONE DONE DONE");
  CHECK(SimParticipant(sim, "away").drain() == Strings{"open b ACTING"});

  sim.pass(30min);
  CHECK(sim.engine().core().state().needed_bytes() == 0);
  CHECK(sim.disk.segments().size() <= 3);
}

TEST_CASE("bad workflows are refused with the cause, and so are those past the limit") {
  SimBroker sim({.core = {.workflows = {.open = 1}}});
  SimInitiator initiator(sim);
  const auto saga = [&](const std::string& id, const Strings& steps) {
    return initiator.attempt(workflow_call::start(id, Workflow::SAGA, steps));
  };
  CHECK_THAT(saga("", {"shop/a"}), Mentions("id is empty"));
  CHECK_THAT(saga("\xff", {"shop/a"}), Mentions("UTF-8"));
  CHECK_THAT(saga(std::string(128, 'x'), {"shop/a"}), Mentions("TOO_LARGE"));
  CHECK_THAT(saga("w", {}), Mentions("at least one step"));
  CHECK_THAT(saga("w", Strings(65, "shop/a")), Mentions("65 steps"));
  CHECK_THAT(saga("w", {"my shop/a"}), Mentions("service"));
  CHECK(saga("订单 1", Strings(64, "shop/a")) == "ok");
  CHECK_THAT(saga("w", {"shop/a"}), Mentions("limit of 1 open workflows"));
}

}  // namespace
}  // namespace halfmq::test
