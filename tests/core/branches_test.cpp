#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace {

namespace calls = workflow_call;

TEST_CASE("commit, a late branch and the timeout race in every order to one decision") {
  const auto mode = GENERATE(Workflow::TCC, Workflow::TWO_PHASE);
  std::string events = "cjtv";  // The commit, the branch's join, the timeout, and the branch's vote.
  do {
    if (events.find('v') < events.find('j')) continue;
    CAPTURE(events);
    SimBroker sim;
    SimInitiator initiator(sim);
    SimParticipant shop(sim, "shop");
    initiator.ask(calls::start("w", mode, {}, 1s));
    Workflow joined = initiator.succeed("w", mode, "shop/early");
    initiator.ask(calls::publish("w", "mail", {"mail", "thanks"}));

    Workflow::State reply{};
    for (const char event : events) {
      if (event == 'c') reply = initiator.ask(calls::decide("w", true)).standing().state();
      if (event == 'j') joined = initiator.ask(calls::join("w", mode, "shop/late"));
      if (event == 't') sim.pass(1s);
      if (event == 'v') initiator.ask(calls::vote(joined, 2));
    }

    const bool commits = events.starts_with('c') || events.starts_with("jvc");
    CHECK(reply == (commits ? Workflow::COMMITTING : Workflow::ROLLING_BACK));
    CHECK((joined.steps_size() == 3) == events.starts_with('j'));
    const std::string order = commits ? " CONFIRMING" : " UNDOING";
    Strings expected{"w early" + order};
    if (joined.steps_size() == 3) expected.push_back("w late" + order);
    CHECK_THAT(shop.drain(), Catch::Matchers::UnorderedEquals(expected));
    CHECK(initiator.states("w").starts_with(commits ? "COMMITTED" : "ROLLED_BACK"));
    CHECK(sim.visible("mail") == (commits ? Strings{"thanks"} : Strings{}));
  } while (std::ranges::next_permutation(events).found);
}

TEST_CASE("a decision reaches every branch across a restart at every boundary") {
  const auto mode = GENERATE(Workflow::TCC, Workflow::TWO_PHASE);
  const bool commit = GENERATE(true, false);
  const Restart how = EACH_RESTART;
  SimBroker sim(SimBroker::cramped());
  SimInitiator initiator(sim);
  const auto then_restart = [&](const wire::Request& request) {
    Workflow workflow = initiator.ask(request);
    sim.restart(how);
    initiator.reconnect();
    CHECK(states_of(initiator.ask(request)) == states_of(workflow));
    return workflow;
  };
  then_restart(calls::start("w", mode));
  then_restart(calls::vote(then_restart(calls::join("w", mode, "shop/a")), 0));
  then_restart(calls::publish("w", "first", {"mail", "one"}));
  then_restart(calls::publish("w", "second", {"mail", "two"}));
  CHECK(sim.visible("mail").empty());
  then_restart(calls::decide("w", commit));
  then_restart(calls::decide("w", !commit));

  CHECK_THAT(sim.visible("mail"), Catch::Matchers::UnorderedEquals(commit ? Strings{"one", "two"} : Strings{}));
  CHECK(SimParticipant(sim, "shop").drain() == Strings{commit ? "w a CONFIRMING" : "w a UNDOING"});
  CHECK(initiator.open_transactions().empty());
}

TEST_CASE("a branch that refuses rolls back the others at once, and gets no Cancel") {
  SimBroker sim;
  SimInitiator initiator(sim);
  initiator.ask(calls::start("w", Workflow::TCC));
  initiator.succeed("w", Workflow::TCC, "shop/a");
  initiator.ask(calls::vote(initiator.ask(calls::join("w", Workflow::TCC, "shop/b")), 1, true));
  CHECK(SimParticipant(sim, "shop").drain() == Strings{"w a UNDOING"});
  CHECK(states_of(initiator.ask(calls::decide("w", true))) == "ROLLED_BACK UNDONE REFUSED");
}

TEST_CASE("another branch is never taken for a repeat, and a workflow's messages are its own to decide") {
  SimBroker sim;
  SimInitiator initiator(sim);
  initiator.ask(calls::start("w", Workflow::TCC));
  initiator.ask(calls::publish("w", "mail", {"mail", "one"}));
  CHECK_THAT(initiator.attempt(calls::publish("w", "mail", {"mail", "two"})), Mentions("with other content"));
  auto join = calls::join("w", Workflow::TCC, "shop/a");
  initiator.ask(join);
  join.mutable_workflow()->mutable_join()->mutable_step()->set_input("other");
  CHECK_THAT(initiator.attempt(join), Mentions("with other content"));
  CHECK_THAT(initiator.attempt(calls::join("w", Workflow::TWO_PHASE, "shop/b")), Mentions("is a TCC transaction"));
  CHECK_THAT(initiator.attempt(verdict(initiator.open_transactions().at(0), wire::COMMITTED)),
             Mentions("is a branch of workflow 'w'"));
}

TEST_CASE("a client that uses the coordinator's next id loses nothing") {
  SimBroker sim;
  SimInitiator initiator(sim);
  initiator.ask(calls::start("w", Workflow::TCC));
  TxnId next = TxnId::from(initiator.ask(calls::publish("w", "a", {"mail", "a"})).steps(0).halves());
  ++next.sequence;
  SimProducer producer(sim);
  REQUIRE(producer.attempt(producer.prepare_request(next, {{"mail", "own"}})) == "ok");
  initiator.ask(calls::publish("w", "b", {"mail", "b"}));
  initiator.ask(calls::decide("w", true));
  sim.pass(1min);
  producer.commit(next);
  CHECK(sim.visible("mail") == Strings{"a", "b", "own"});
}

TEST_CASE("a prepared branch is judged by its workflow, also after a person has finished that") {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.retention = {.messages = 1min, .outcomes = 1min};
  SimBroker sim(options);
  SimInitiator initiator(sim);
  wire::Request question;
  std::map<std::uint64_t, std::string> ids{{1, "unknown"}};
  for (const std::string id : {"running", "committing", "rolling back", "by hand"}) {
    initiator.ask(calls::start(id, Workflow::TWO_PHASE, {}, 24h));
    ids[initiator.succeed(id, Workflow::TWO_PHASE, "bank/pay").serial()] = id;
    if (id != "running") initiator.ask(calls::decide(id, id != "rolling back"));
  }
  auto resolve = calls::show("by hand");
  resolve.mutable_workflow()->mutable_resolve();
  initiator.ask(resolve);
  sim.pass(1h);
  sim.restart(EACH_RESTART);
  initiator.reconnect();
  REQUIRE(initiator.states("by hand") == "NOT_FOUND");

  for (const auto& [serial, id] : ids) question.mutable_judge_branches()->add_serials(serial);
  const auto judgement = initiator.call(question).judgement();
  Strings verdicts;
  for (const auto serial : judgement.commit()) verdicts.push_back("commit " + ids.at(serial));
  for (const auto serial : judgement.roll_back()) verdicts.push_back("undo " + ids.at(serial));
  CHECK(verdicts == Strings{"commit committing", "commit by hand", "undo unknown", "undo rolling back"});
}

}  // namespace
}  // namespace halfmq::test
