#include <future>
#include <latch>

#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

Steps<> storing_notes() {
  return Steps().two_phase("note", [](SqlConnection& sql, const Step& step) {
    sql.query("INSERT INTO notes VALUES (?)", step.input);
    if (step.input == "bad") throw Refuse("a bad note");
    return "stored " + step.input;
  });
}

// It would wait for a prepared transaction that has the same note.
void require_unlocked(const TestDatabase& test, const std::string& note) {
  const auto sql = test.db->acquire(Database::Purpose::background);
  REQUIRE(wait_until([&] { return run_on_handle(test.dialect, *sql, "INSERT INTO notes VALUES ('" + note + "')"); }));
}

TEST_CASE("a two-phase step cannot commit by itself") {
  WorkflowRig rig(EACH_SERVER);
  auto service = rig.serve(Steps().two_phase("note", [&](SqlConnection& sql, const Step&) {
    sql.query("INSERT INTO notes VALUES ('early')");
    run_on_handle(rig.test.dialect, sql, "COMMIT");
  }));
  rig.initiator.begin_two_phase("w", unhurried()).value();
  std::ignore = service.prepare_branch({"w", "note"});
  rig.initiator.roll_back("w").value();
  CHECK(rig.outcome("w") == "rolled_back");
  CHECK(rig.test.notes().empty());
}

TEST_CASE("two-phase commit spans PostgreSQL and MariaDB, across restarts of the broker and the participants") {
  WorkflowRig rig(Dialect::postgresql);
  const TestDatabase other(Dialect::mysql);
  const bool commit = GENERATE(true, false);
  const bool restart = GENERATE(true, false);
  const auto serve_both = [&] {
    return std::array{rig.serve(storing_notes()), rig.serve(storing_notes(), {.service = "bank"}, other.db)};
  };
  std::optional services = serve_both();
  rig.initiator.begin_two_phase("w", unhurried()).value();
  for (int round = 0; round < 2; ++round) {
    for (Participant& service : *services) CHECK(service.prepare_branch({"w", "note", "x"}).value() == "stored x");
  }
  CHECK(rig.test.count("notes") + other.count("notes") == 0);

  if (restart) services.reset();
  (commit ? rig.initiator.commit("w") : rig.initiator.roll_back("w")).value();
  if (restart) {
    rig.broker.stop(SIGKILL);
    rig.broker.start();
    services = serve_both();
  }
  CHECK(rig.outcome("w") == (commit ? "committed" : "rolled_back"));
  for (const TestDatabase* test : {&std::as_const(rig.test), &other}) {
    CHECK(test->count("notes") == (commit ? 1 : 0));
    if (!commit) require_unlocked(*test, "x");
  }
}

TEST_CASE("two-phase: a refusal rolls back every branch, and a waiting lock holds up no phase two") {
  WorkflowRig rig(EACH_SERVER);
  auto shop = rig.serve(storing_notes(), {.concurrency = 1});
  for (const auto* id : {"first", "second"}) rig.initiator.begin_two_phase(id, unhurried()).value();
  shop.prepare_branch({"first", "note", "x"}).value();
  auto blocked = std::async(std::launch::async, [&] { return error_of(shop.prepare_branch({"second", "note", "x"})); });

  CHECK(error_of(shop.prepare_branch({"first", "note", "bad", "2"})) ==
        "rolled_back: workflow 'first' has been rolled back at shop/note: a bad note");
  CHECK(blocked.get() == "ok");
  rig.initiator.commit("second").value();
  CHECK(rig.outcome("second") == "committed");
  CHECK(rig.test.notes() == Strings{"x"});
}

TEST_CASE("two-phase: a branch that prepares after its rollback is not left behind, even if it never votes") {
  WorkflowRig rig(EACH_SERVER);
  const bool votes = GENERATE(true, false);
  const auto late =
      std::make_shared<WatchedDatabase>(rig.test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        if (!statement.text.starts_with("PREPARE") && !statement.text.starts_with("XA PREPARE"))
          return real.run(statement);
        rig.initiator.roll_back("w").value();
        rig.initiator.wait("w").value();
        const SqlResult result = real.run(statement);
        return votes ? result : throw SqlError("the reply is lost");
      });
  auto shop = rig.serve(storing_notes(), {}, late);
  rig.initiator.begin_two_phase("w", unhurried()).value();
  CHECK_THAT(error_of(shop.prepare_branch({"w", "note", "x"})), Mentions(votes ? "rolled_back" : "the reply is lost"));
  require_unlocked(rig.test, "x");
}

TEST_CASE("two-phase: another participant finishes a branch whose preparer is cut off but alive") {
  WorkflowRig rig(EACH_SERVER);
  Proxy proxy(rig.broker.address());
  auto cut_off = rig.serve(storing_notes(), {.connection = to(proxy.address())});
  rig.initiator.begin_two_phase("w", unhurried()).value();
  cut_off.prepare_branch({"w", "note", "x"}).value();
  proxy.cut();
  const auto sibling = rig.serve(storing_notes());
  rig.initiator.commit("w").value();
  CHECK(rig.outcome("w") == "committed");
  CHECK(rig.test.notes() == Strings{"x"});
}

TEST_CASE("two-phase: a prepare whose vote is lost can be repeated, and elsewhere it fails at once") {
  WorkflowRig rig(EACH_SERVER);
  Proxy proxy(rig.broker.address());
  const auto cutting =
      std::make_shared<WatchedDatabase>(rig.test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        if (statement.text.starts_with("INSERT INTO notes")) proxy.cut();
        return real.run(statement);
      });
  auto shop =
      Participant::serve({.connection = {.server = proxy.address(), .timeout = kBriefPatience}, .service = "shop"},
                         cutting, storing_notes())
          .value();
  rig.initiator.begin_two_phase("w", unhurried()).value();
  REQUIRE_FALSE(shop.prepare_branch({"w", "note", "x"}).ok());
  CHECK_THAT(error_of(rig.serve(storing_notes()).prepare_branch({"w", "note", "x"})), Mentions("another call"));
  proxy.cut(false);
  REQUIRE(wait_until([&] { return shop.prepare_branch({"w", "note", "x"}).ok(); }));
  rig.initiator.commit("w").value();
  CHECK(rig.outcome("w") == "committed");
  CHECK(rig.test.notes() == Strings{"x"});
}

TEST_CASE("two-phase: a repeat does not wait for the locks of a first call that is still at work") {
  WorkflowRig rig(EACH_SERVER);
  const bool is_elsewhere = GENERATE(true, false);
  Collected begun;
  std::latch repeated(1);
  const auto steps = Steps().two_phase("slow", [&](SqlConnection&, const Step&) {
    begun.add("slow");
    repeated.wait();
    return std::string("result");
  });
  auto shop = rig.serve(steps);
  auto twin = rig.serve(steps);
  Participant& repeater = is_elsewhere ? twin : shop;
  rig.initiator.begin_two_phase("w", unhurried()).value();
  auto first = std::async(std::launch::async, [&] { return error_of(shop.prepare_branch({"w", "slow"})); });
  begun.await(1);

  CHECK_THAT(error_of(repeater.prepare_branch({"w", "slow"})), Mentions("another call"));
  repeated.count_down();
  CHECK(first.get() == "ok");
  CHECK(repeater.prepare_branch({"w", "slow"}).value() == "result");
  rig.initiator.commit("w").value();
  CHECK(rig.outcome("w") == "committed");
  CHECK(begun.get().size() == 1);
}

TEST_CASE("two-phase: a repeat does not wait for a prepare whose reply was lost") {
  WorkflowRig rig(EACH_SERVER);
  const auto deaf =
      std::make_shared<WatchedDatabase>(rig.test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        const SqlResult result = real.run(statement);
        const bool prepares = statement.text.starts_with("PREPARE") || statement.text.starts_with("XA PREPARE");
        return prepares ? throw SqlError("the reply is lost") : result;
      });
  auto shop = rig.serve(storing_notes(), {}, deaf);
  rig.initiator.begin_two_phase("w", unhurried()).value();
  CHECK_THAT(error_of(shop.prepare_branch({"w", "note", "x"})), Mentions("the reply is lost"));
  CHECK_THAT(error_of(shop.prepare_branch({"w", "note", "x"})), Mentions("another call"));
  rig.initiator.roll_back("w").value();
  require_unlocked(rig.test, "x");
}

TEST_CASE("two-phase: a transaction that fails as it begins is not left open for the next call") {
  WorkflowRig rig(Dialect::postgresql);
  bool has_failed = false;
  const auto failing_once =
      std::make_shared<WatchedDatabase>(rig.test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        const bool fails =
            statement.text.find("pg_try_advisory") != std::string::npos && !std::exchange(has_failed, true);
        return fails ? real.query("SELECT 1 / 0") : real.run(statement);
      });
  auto shop = rig.serve(storing_notes(), {}, failing_once);
  rig.initiator.begin_two_phase("w", unhurried()).value();
  CHECK_THAT(error_of(shop.prepare_branch({"w", "note", "x"})), Mentions("division by zero"));
  CHECK(error_of(shop.prepare_branch({"w", "note", "x"})) == "ok");
  rig.initiator.commit("w").value();
  CHECK(rig.outcome("w") == "committed");
}

TEST_CASE("two-phase: a swallowed error is no success, and a branch that somebody has rolled back is no commit") {
  WorkflowRig rig(Dialect::postgresql);
  auto steps = storing_notes().two_phase("careless", [](SqlConnection& sql, const Step&) {
    std::ignore = run_on_handle(Dialect::postgresql, sql, "INSERT INTO missing VALUES (1)");
  });
  auto shop = rig.serve(steps);
  for (const auto* id : {"careless", "w"}) rig.initiator.begin_two_phase(id, unhurried()).value();
  CHECK_THAT(error_of(shop.prepare_branch({"careless", "careless"})), Mentions("transaction is aborted"));

  shop.prepare_branch({"w", "note", "x"}).value();
  const auto prepared = rig.test.query("SELECT gid FROM pg_prepared_xacts WHERE database = current_database()");
  rig.test.query("ROLLBACK PREPARED '" + prepared.text() + "'");
  rig.initiator.commit("w").value();
  REQUIRE(wait_until([&] { return rig.initiator.show("w")->stuck_step.has_value(); }));
  CHECK_THAT(rig.initiator.show("w")->steps[0].error, Mentions("somebody else has rolled"));
}

}  // namespace
}  // namespace halfmq::test
