#include <atomic>

#include "tests/support/cli.hpp"
#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

Saga saga_of(const std::string& id, const Strings& names, const WorkflowOptions& options = unhurried()) {
  Saga saga{.id = id, .input = "input", .options = options};
  for (const std::string& name : names) saga.steps.push_back({"shop", name});
  return saga;
}

void refuse(SqlConnection& sql, const Step& step) {
  noting("half done")(sql, step);
  throw Refuse("sold out");
}

TEST_CASE("a result reaches later steps and its own compensation, and a refusal leaves no work") {
  WorkflowRig rig(EACH_DIALECT);
  const std::string binary("\0'\xff", 3);
  Collected seen;
  Steps steps;
  steps.saga("first", {[&](SqlConnection&, const Step& step) { return step.input + binary; },
                       [&](SqlConnection&, const Step& step, Outbox& out) {
                         seen.add("undo " + step.key + " " + step.result);
                         out.publish({.topic = "refunds", .body = step.key});
                       }});
  steps.saga("last", {[&](SqlConnection& sql, const Step& step) {
                        seen.add("after " + step.earlier.at(1));
                        refuse(sql, step);
                      },
                      noting("undone")});
  const auto shop = rig.serve(steps);

  const std::string id = "订单'; DROP TABLE notes";
  for (int round = 0; round < 2; ++round) {
    const WorkflowInfo outcome = rig.initiator.run(saga_of(id, {"first", "first", "last"})).value();
    CHECK(outcome.state == WorkflowState::rolled_back);
    CHECK(outcome.failed_step == 2);
    CHECK(outcome.reason == "sold out");
  }
  CHECK(seen.get() == Strings{"after input" + binary, "undo 2 input" + binary, "undo 1 input" + binary});
  CHECK(rig.effects().empty());
  CHECK(sorted(settled(rig.broker, "refunds")) == Strings{"1", "2"});
}

TEST_CASE("a step whose commit is never confirmed runs once, and is compensated at the deadline") {
  WorkflowRig rig(EACH_DIALECT);
  thread_local bool loses_reply = false;
  const auto lossy =
      std::make_shared<WatchedDatabase>(rig.test.db, [](SqlConnection& real, const SqlStatement& statement) {
        SqlResult result = real.run(statement);
        if (statement.text.starts_with("INSERT INTO halfmq_step"))
          loses_reply = std::get<Bytes>(statement.values[1]).data.starts_with("shop/b") &&
                        std::get<std::string>(statement.values[2]) == "done";
        if (statement.text == "COMMIT" && std::exchange(loses_reply, false)) throw SqlError("the reply is lost");
        return result;
      });
  Steps steps;
  steps.saga("a", {noting("a"), noting("a undone")}).saga("b", {noting("b"), noting("b undone")});
  const auto shop = rig.serve(steps, {}, lossy);

  rig.initiator.start(saga_of("w", {"a", "b", "a"})).value();
  REQUIRE(wait_until([&] { return rig.initiator.show("w")->steps[1].failures >= 3; }));
  CHECK_THAT(error_of(rig.initiator.wait("w", 1ms)), Mentions("outcome_unknown") && Mentions("the reply is lost"));
  rig.initiator.roll_back("w").value();  // As the deadline does.
  CHECK(rig.outcome("w") == "rolled_back");
  CHECK(rig.effects() == Strings{"w a", "w a undone", "w b", "w b undone"});
}

TEST_CASE("in a batch, a step that refuses, fails or swallows an error undoes no other") {
  WorkflowRig rig(EACH_DIALECT);
  rig.test.query("INSERT INTO notes VALUES ('taken')");
  Collected first_attempts;
  Steps steps;
  steps.saga("a", {[&](SqlConnection& sql, const Step& step) {
                     if (step.attempt == 1) first_attempts.add(step.workflow);
                     if (step.workflow == "2") refuse(sql, step);
                     noting("a")(sql, step);
                     if (step.attempt > 1) return std::string();
                     if (step.workflow == "3") throw std::runtime_error("a bug");
                     try {
                       if (step.workflow == "4") sql.query("INSERT INTO notes VALUES ('taken')");
                     } catch (const SqlError&) {
                       return std::string();
                     }
                     return std::string(step.workflow == "5" ? 70'000 : 0, 'x');
                   },
                   nothing_to_do});
  for (const std::string& id : numbers(1, 6)) rig.initiator.start(saga_of(id, {"a"})).value();
  const auto shop = rig.serve(steps, {.concurrency = 1, .batch = 10});
  for (const std::string& id : numbers(1, 6)) CHECK(rig.outcome(id) == (id == "2" ? "rolled_back" : "committed"));
  CHECK(rig.effects() == Strings{"1 a", "3 a", "4 a", "5 a", "6 a"});
  CHECK(sorted(first_attempts.get()) == numbers(1, 6));
}

TEST_CASE("a handler or a step that commits by itself in MySQL takes effect once, and still publishes") {
  WorkflowRig rig(Dialect::mysql);
  const auto commit_early = [](SqlConnection& sql, const std::string& note, Outbox& out) {
    sql.query("INSERT INTO effects VALUES (?)", note);
    run_on_handle(Dialect::mysql, sql, "COMMIT");
    out.publish({.topic = "results", .body = note});
  };
  const auto shop = rig.serve(
      Steps()
          .saga("a", {[&](SqlConnection& sql, const Step&, Outbox& out) { commit_early(sql, "done", out); },
                      [&](SqlConnection& sql, const Step&, Outbox& out) { commit_early(sql, "undone", out); }})
          .saga("b", {refuse, nothing_to_do}));
  CHECK(rig.initiator.run(saga_of("w", {"a", "b"}))->state == WorkflowState::rolled_back);
  const auto consumer =
      apply_once(rig.broker, rig.test.db, {},
                 [&](SqlConnection& sql, const ReceivedMessage&, Outbox& out) { commit_early(sql, "handled", out); });
  send_all(rig.broker, "orders", {"17"});
  await_no_backlog(rig.broker);
  CHECK(rig.effects() == Strings{"done", "handled", "undone"});
  CHECK(sorted(settled(rig.broker, "results")) == rig.effects());
}

TEST_CASE("a step's row outlives its workflow, and goes once the broker has forgotten that") {
  WorkflowRig rig(EACH_DIALECT, {"--keep-outcomes", "1s", "--retention", "1s"});
  Steps steps;
  steps.saga("a", {noting("a"), noting("undone")});
  auto shop = rig.serve(steps);
  auto bank = rig.serve(steps, {.service = "bank"});
  const Saga kept{.id = "kept", .steps = {{"shop", "a"}, {"bank", "a"}}, .options = unhurried()};
  CHECK(rig.initiator.run(kept)->committed());
  bank.close().value();
  shop = rig.serve(steps, {.retention = {.steps = 1ms}});
  CHECK(rig.initiator.run(saga_of("brief", {"a"}))->committed());
  rig.initiator.start(saga_of("open", {"a", "missing"})).value();

  REQUIRE(wait_until([&] { return !rig.initiator.show("kept") && rig.initiator.show("open")->steps[1].failures > 0; }));
  const auto roll_back_and_forget = [&](const std::string& id) {
    rig.initiator.roll_back(id).value();
    REQUIRE(wait_until([&] { return !rig.initiator.show(id); }));
  };
  roll_back_and_forget("open");
  // Submitted again after that, it neither acts twice nor undoes what the first has done.
  rig.initiator.start(kept).value();
  REQUIRE(wait_until([&] { return rig.initiator.show("kept")->steps[0].state == StepState::done; }));
  rig.initiator.roll_back("kept").value();
  bank = rig.serve(steps, {.service = "bank"});
  roll_back_and_forget("kept");
  CHECK(rig.effects() == Strings{"brief a", "kept a", "kept a", "open a", "open undone"});
  REQUIRE(wait_until([&] { return rig.test.count("halfmq_step") == 2; }));
}

TEST_CASE("a compensation is not taken for done by a service that has come back with the wrong database") {
  WorkflowRig rig(Dialect::sqlite);
  const auto steps = Steps().saga("a", {noting("a"), noting("undone")});
  auto shop = rig.serve(steps);
  rig.initiator.start(saga_of("w", {"a", "missing"})).value();
  REQUIRE(wait_until([&] { return rig.initiator.show("w")->steps[0].state == StepState::done; }));
  shop.close().value();
  const TestDatabase wrong(Dialect::sqlite);
  CHECK_THROWS_WITH(rig.serve(steps, {}, wrong.db), Mentions("halfmq database unbind shop"));
  succeed(rig.broker, {"database", "unbind", "shop", "--force"});
  shop = rig.serve(steps, {}, wrong.db);
  rig.initiator.roll_back("w").value();
  REQUIRE(wait_until([&] { return rig.initiator.show("w")->stuck_step == 0; }));
  shop.close().value();
  succeed(rig.broker, {"database", "unbind", "shop", "--force"});
  shop = rig.serve(steps);
  CHECK(rig.outcome("w") == "rolled_back");
  CHECK(rig.effects() == Strings{"w a", "w undone"});
}

TEST_CASE("commands that wait behind a hung step go to another participant") {
  WorkflowRig rig(Dialect::postgresql);
  std::atomic<bool> released = false;
  Collected begun;
  const auto hang = [&](SqlConnection&, const Step& step) {
    begun.add(step.workflow);
    std::ignore = wait_until([&] { return released.load(); });
  };
  const auto hung = rig.serve(Steps().saga("a", {hang, nothing_to_do}), {.concurrency = 1, .lease = 1s});
  for (const auto* id : {"first", "second"}) rig.initiator.start(saga_of(id, {"a"})).value();
  begun.await(1);
  const auto idle = rig.serve(Steps().saga("a", {noting("a"), nothing_to_do}));
  CHECK(rig.initiator.wait("second", 30s).ok());
  released = true;
}

TEST_CASE("a participant is refused what cannot be safe") {
  WorkflowRig rig(Dialect::sqlite);
  const auto serve = [&](const Steps<>& steps, const TestDatabase& test) {
    return error_of(Participant::serve({.connection = to(rig.broker), .service = "shop"}, test.db, steps));
  };
  CHECK_THAT(serve(Steps().saga("a", {.action = noting("a")}), rig.test), Mentions("lacks its compensation"));
  CHECK_THAT(serve(Steps().tcc("a", noted_tcc()).tcc("a", noted_tcc()), rig.test), Mentions("defined twice"));
  CHECK_THAT(serve(Steps().two_phase("a", noting("a")), rig.test), Mentions("SQLite has no prepared transactions"));
  const auto first = rig.serve({});
  CHECK_THAT(serve({}, TestDatabase(Dialect::sqlite)), Mentions("belongs to another database"));
}

TEST_CASE("an operator finds a stuck saga, retries it, resolves it and aborts another") {
  WorkflowRig rig(Dialect::sqlite);
  std::atomic<int> attempts = 0;
  Steps steps;
  steps.saga("pay", {noting("paid"), [&](SqlConnection&, const Step&) {
                       ++attempts;
                       throw std::runtime_error("bank says \x1b[31mno");
                     }});
  steps.saga("ship", {refuse, nothing_to_do});
  const auto shop = rig.serve(steps);
  rig.initiator.start(saga_of("w", {"pay", "ship"}, {.retry = {.max_attempts = 1, .max_delay = 1h}})).value();
  rig.initiator.begin_tcc("idle", unhurried()).value();
  REQUIRE(wait_until([&] { return rig.initiator.show("w")->stuck_step.has_value(); }));

  CHECK(ask(rig.broker, {"workflow", "list"}).as_array().size() == 2);
  CHECK_THAT(succeed(rig.broker, {"workflow", "list", "--stuck"}),
             Mentions("shop/pay") && Mentions("bank says") && !Mentions("\x1b") && !Mentions("idle"));
  CHECK(ask(rig.broker, {"workflow", "show", "w"}).at("stuck_step") == 1);
  CHECK(succeed(rig.broker, {"workflow", "retry", "w"}) == "retried workflow w\n");
  REQUIRE(wait_until([&] { return attempts == 2; }));

  expect_failure(cli(rig.broker, {"workflow", "resolve", "w"}), 1, "without --force");
  expect_failure(cli(rig.broker, {"workflow", "resolve", "w", "--step", "3"}), 1, "only 2 step");
  expect_failure(cli(rig.broker, {"workflow", "show", "nothing"}), 1, "there is no workflow 'nothing'");
  CHECK(succeed(rig.broker, {"workflow", "resolve", "w", "--force"}) == "resolved step 1 of workflow w\n");
  succeed(rig.broker, {"workflow", "abort", "idle", "--force"});
  CHECK(rig.outcome("w") == "rolled_back");
  CHECK(rig.initiator.show("idle")->decided_by == DecidedBy::human);
}

}  // namespace
}  // namespace halfmq::test
