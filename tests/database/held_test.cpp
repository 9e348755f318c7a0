// A broker that is restored from a backup, and the databases that know more than it does.
#include "tests/support/cli.hpp"
#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

class TakenBackup {
 public:
  explicit TakenBackup(BrokerProcess& broker) : broker_(broker) {
    REQUIRE(cli(broker, {"backup", directory_.path()}).status == 0);
  }

  void restore() {
    broker_.stop(SIGKILL);
    std::filesystem::remove_all(broker_.data_dir());
    REQUIRE(run("halfmq-broker", {"restore", "--from", directory_.path(), "--data-dir", broker_.data_dir()}).status ==
            0);
    broker_.start();
  }

 private:
  BrokerProcess& broker_;
  TemporaryDirectory directory_;
};

// Each loss as "ID: DETAIL", once all databases have been heard.
Strings losses_of(const BrokerProcess& broker) {
  Admin admin = admin_of(broker);
  REQUIRE(wait_until([&] { return admin.losses()->unheard.empty(); }));
  Strings lines;
  const LossReport report = admin.losses().value();
  for (const LossReport::Loss& loss : report.losses) lines.push_back(loss.id + ": " + loss.detail);
  return lines;
}

TEST_CASE(
    "a held broker lists the committed transactions that it has lost, and the services go on once it is resumed") {
  const TestDatabase test(EACH_DIALECT);
  BrokerProcess broker;
  std::optional producer = attach(to(broker), test.db);
  producer->transact(test.db, write_note("kept"), kPatient).value();
  const auto publish_nothing = [&] { producer->transact(test.db, [](SqlConnection&, Outbox&) {}, kPatient).value(); };
  publish_nothing();
  TakenBackup backup(broker);
  publish_nothing();
  constexpr std::size_t kLost = 510;  // More than a page.
  for (const std::string& note : numbers(1, kLost)) producer->transact(test.db, write_note(note), kPatient).value();
  const bool stays_up = GENERATE(true, false);
  if (!stays_up) producer.reset();
  backup.restore();

  if (!stays_up) {
    CHECK_THAT(succeed(broker, {"losses"}), Mentions("Not heard from yet"));
    CHECK_THAT(cli(broker, {"resume"}).errors, Mentions("before 1 database(s) have told"));
    producer = attach(to(broker), test.db);
  }
  CHECK(losses_of(broker).size() == kLost);
  broker.stop(SIGKILL);
  broker.start();
  CHECK(losses_of(broker).size() == kLost);
  CHECK_THAT(error_of(producer->transact(test.db, write_note("early"), kPatient)), Mentions("halfmq resume"));
  CHECK_THAT(cli(broker, {"resume"}).errors, Mentions("--force"));
  CHECK_THAT(succeed(broker, {"resume", "--force"}), Mentions("its messages are gone") && Mentions("Resumed"));

  REQUIRE(wait_until([&] { return producer->transact(test.db, write_note("later"), kPatient).ok(); }));
  CHECK(settled(broker) == Strings{"kept", "later"});
}

TEST_CASE("a restored broker says so if a database has outlived its evidence") {
  const TestDatabase test(Dialect::sqlite);
  BrokerProcess broker;
  const Producer producer = attach(to(broker), test.db, {.markers = 1ms});
  TakenBackup backup(broker);
  const auto generation = [&] { return test.query("SELECT generation FROM halfmq_broker").number(); };
  REQUIRE(wait_until([&, before = generation()] { return generation() > before; }));
  backup.restore();
  CHECK_THAT(losses_of(broker).at(0), Mentions("more transactions may be lost"));
}

TEST_CASE("a restored broker that has lost nothing resumes without being forced") {
  const TestDatabase test(Dialect::sqlite);
  BrokerProcess broker;
  const auto consumer = apply_once(broker, test.db);
  send_all(broker, "orders", {"1"});
  await_no_backlog(broker);
  REQUIRE(settled(broker, "results") == Strings{"1"});
  TakenBackup(broker).restore();
  CHECK(losses_of(broker).empty());
  CHECK_THAT(succeed(broker, {"cluster", "status"}), Mentions("Held"));
  CHECK_THAT(succeed(broker, {"resume"}), Mentions("Resumed"));
  send_all(broker, "orders", {"2"});
  await_no_backlog(broker);
  CHECK(test.notes("effects") == Strings{"1", "2"});
}

TEST_CASE(
    "resuming undoes no saga or TCC transaction that had finished, even if its database reports only afterwards") {
  WorkflowRig rig(EACH_DIALECT);
  std::atomic<bool> can_credit = false;
  const auto credit = [&](SqlConnection& sql, const Step& step) {
    if (!can_credit) throw std::runtime_error("not yet");
    noting("credit")(sql, step);
  };
  const auto steps = Steps()
                         .saga("debit", {noting("debit"), noting("undone")})
                         .saga("credit", {credit, noting("undone")})
                         .tcc("hold", noted_tcc());
  std::optional shop = rig.serve(steps);
  rig.initiator.start({.id = "saga", .steps = {{"shop", "debit"}, {"shop", "credit"}}, .options = unhurried()}).value();
  REQUIRE(wait_until([&] { return rig.initiator.show("saga")->steps[1].failures > 0; }));
  for (const char* id : {"confirmed", "cancelled"}) {
    rig.initiator.begin_tcc(id, unhurried()).value();
    shop->try_branch({id, "hold"}).value();
  }
  TakenBackup backup(rig.broker);
  can_credit = true;
  rig.initiator.commit("confirmed").value();
  rig.initiator.roll_back("cancelled").value();
  rig.initiator.start({.id = "unknown", .steps = {{"shop", "debit"}}, .options = unhurried()}).value();
  const auto outcomes = [&] {
    return Strings{rig.outcome("saga"), rig.outcome("confirmed"), rig.outcome("cancelled")};
  };
  const Strings before = outcomes();
  REQUIRE(rig.outcome("unknown") == "committed");
  const Strings effects = rig.effects();
  shop.reset();
  backup.restore();

  const bool reports_late = GENERATE(false, true);
  if (reports_late) succeed(rig.broker, {"resume", "--force"});
  shop = rig.serve(steps);
  CHECK(losses_of(rig.broker) ==
        Strings{"cancelled: it went on: shop/hold is undone", "confirmed: it went on: shop/hold is confirmed",
                "saga: it went on: shop/credit is done", "unknown: it began after the backup: shop/debit is done"});
  if (!reports_late) succeed(rig.broker, {"resume", "--force"});
  CHECK(outcomes() == before);
  CHECK(rig.effects() == effects);
}

TEST_CASE(
    "a restored broker commits a two-phase workflow that had committed, and leaves one that it never knew prepared") {
  WorkflowRig rig(EACH_SERVER);
  auto shop = rig.serve(Steps().two_phase("note", noting("stored")));
  rig.initiator.begin_two_phase("known", unhurried()).value();
  shop.prepare_branch({"known", "note"}).value();
  TakenBackup backup(rig.broker);
  rig.initiator.commit("known").value();
  REQUIRE(rig.outcome("known") == "committed");
  rig.initiator.begin_two_phase("unknown", unhurried()).value();
  shop.prepare_branch({"unknown", "note"}).value();
  backup.restore();

  REQUIRE(wait_until([&] { return losses_of(rig.broker).size() == 2; }));
  succeed(rig.broker, {"resume", "--force"});
  CHECK(rig.outcome("known") == "committed");
  shop.close().value();

  const bool is_mysql = rig.test.dialect == Dialect::mysql;
  const std::string serial = admin_of(rig.broker).losses()->losses.back().id;
  const SqlResult prepared = rig.test.query(is_mysql ? "XA RECOVER" : "SELECT gid FROM pg_prepared_xacts");
  for (const auto& row : prepared.rows) {
    if (const std::string xid = row.back().value_or(""); xid.find(serial) != std::string::npos)
      CHECK(wait_until([&] {
        return run_on_handle(rig.test.dialect, *rig.test.borrow(),
                             (is_mysql ? "XA COMMIT '" : "COMMIT PREPARED '") + xid + "'");
      }));
  }
  CHECK(rig.effects() == Strings{"known stored", "unknown stored"});
}

}  // namespace
}  // namespace halfmq::test
