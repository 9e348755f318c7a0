// Copies and restores of a database or of the broker's directory, and failovers.
#include <atomic>
#include <filesystem>

#include "tests/support/cli.hpp"
#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

// Its name stays while the server behind it changes.
class Failover final : public Database {
 public:
  Failover(const TestDatabase& primary, const TestDatabase& replica) : primary_(primary.db), replica_(replica.db) {}

  [[nodiscard]] Dialect dialect() const override { return primary_->dialect(); }
  [[nodiscard]] std::shared_ptr<SqlConnection> acquire(Purpose purpose) override {
    if (purpose == Purpose::background && is_frozen) throw SqlError("the server is away");
    return (is_promoted ? replica_ : primary_)->acquire(purpose);
  }

  std::atomic<bool> is_frozen = false;  // The generation stands still, while work goes on.
  std::atomic<bool> is_promoted = false;

 private:
  std::shared_ptr<Database> primary_;
  std::shared_ptr<Database> replica_;
};

// The broker's directory as it was at one time.
class Backup {
 public:
  explicit Backup(BrokerProcess& broker) : broker_(broker) { copy(broker.data_dir(), directory_.path() / "data"); }
  void restore() { copy(directory_.path() / "data", broker_.data_dir()); }

 private:
  void copy(const std::filesystem::path& from, const std::filesystem::path& to) {
    broker_.stop(SIGTERM);
    std::filesystem::remove_all(to);
    std::filesystem::copy(from, to, std::filesystem::copy_options::recursive);
    broker_.start();
  }

  BrokerProcess& broker_;
  TemporaryDirectory directory_;
};

Result<Producer> try_to_attach(const BrokerProcess& broker, const std::shared_ptr<Database>& db) {
  return Producer::connect({.connection = to(broker), .group = "shop", .databases = {db}});
}

Result<Consumer> try_to_consume(const BrokerProcess& broker, const std::shared_ptr<Database>& db) {
  return Consumer::subscribe(reading_orders(to(broker)), db, take_effect);
}

// Adopts the database that is behind, with the command that an operator would use.
std::string adopt(const BrokerProcess& broker) {
  std::string ticket;
  REQUIRE(wait_until([&] {
    for (const DatabaseInfo& database : admin_of(broker).databases().value()) ticket += database.ticket;
    return !ticket.empty();
  }));
  CHECK_THAT(succeed(broker, {"database", "list"}), Mentions("behind") && Mentions(ticket));
  return succeed(broker, {"database", "adopt", ticket, "--force"});
}

TEST_CASE("a staging copy is refused, however fresh, and with a new identity it still takes nobody's messages") {
  WorkflowRig rig(EACH_DIALECT);
  auto producer = attach(to(rig.broker), rig.test.db);
  const auto consumer = apply_once(rig.broker, rig.test.db);
  const TestDatabase copy(rig.test.dialect);
  copy.load(rig.test.dump());

  const auto is_told_why = Catch::Matches("conflict: .* is a copy.*halfmq database adopt.*");
  CHECK_THAT(error_of(try_to_attach(rig.broker, copy.db)), is_told_why);
  CHECK_THAT(error_of(try_to_consume(rig.broker, copy.db)), is_told_why);
  CHECK_THAT(error_of(Participant::serve({.connection = to(rig.broker), .service = "shop"}, copy.db, Steps())),
             is_told_why);
  log_with(rig.broker, "group shop is refused");

  copy.query("DELETE FROM halfmq_identity");
  CHECK(try_to_attach(rig.broker, copy.db).ok());
  CHECK_THAT(error_of(try_to_consume(rig.broker, copy.db)), Mentions("group stock belongs to another database"));
  producer.transact(rig.test.db, write_note("paid"), kPatient).value();
  CHECK(wait_until([&] { return rig.effects() == Strings{"paid"}; }));
}

TEST_CASE("a copy does not roll back what the original committed before its producer died") {
  const TestDatabase test(EACH_DIALECT);
  const TestDatabase copy(test.dialect);
  const BrokerProcess broker(eager_checks());
  std::ignore = attach(to(broker), test.db);
  copy.load(test.dump());
  const Finished killed = run("halfmq-shop", {"orders", "--server", broker.address(), "--orders-db", test.url,
                                              "--orders", "1", "--die-after", "COMMIT"});
  REQUIRE(killed.status == 128 + SIGKILL);

  const auto start = [&](const TestDatabase& database) {
    return Producer::connect({.connection = to(broker), .group = "shop-orders", .databases = {database.db}});
  };
  CHECK_THAT(error_of(start(copy)), Mentions("is a copy"));
  const auto original = start(test);
  CHECK(settled(broker) == Strings{"1"});
}

TEST_CASE("a restored consumer is noticed, and once adopted and rewound it publishes nothing that is new") {
  const TestDatabase stock(EACH_DIALECT);
  const TestDatabase billing(stock.dialect);
  const BrokerProcess broker;
  DedupOptions options;
  if (GENERATE(false, true)) options.key = [](const ReceivedMessage& message) { return message.body; };
  const auto bill = [](SqlConnection& sql, const ReceivedMessage& message, Outbox&) {
    sql.query("INSERT INTO effects VALUES (?)", message.body);
  };
  const auto next =
      Consumer::subscribe({.connection = to(broker), .group = "billing", .topics = {"results"}}, billing.db, bill)
          .value();
  const auto work_off = [&](const Strings& orders) {
    const auto consumer = apply_once(broker, stock.db, options);
    send_all(broker, "orders", orders);
    await_no_backlog(broker);
  };
  work_off({"1"});
  const auto backup = stock.dump();
  work_off({"2", "3"});

  stock.load(backup);
  CHECK_THAT(error_of(try_to_consume(broker, stock.db)), Mentions("was restored"));
  CHECK_THAT(adopt(broker), Mentions("halfmq group rewind stock --to oldest"));
  succeed(broker, {"group", "rewind", "stock", "--to", "oldest"});
  work_off({"4"});
  CHECK(stock.notes("effects") == numbers(1, 4));
  CHECK(settled(broker, "results").size() == 6);
  await_no_backlog(broker, "billing");
  CHECK(billing.notes("effects") == numbers(1, 4));
}

TEST_CASE("a request that a restored database runs again takes effect once in the next service") {
  const TestDatabase shop(EACH_DIALECT);
  const TestDatabase stock(shop.dialect);
  const BrokerProcess broker;
  const auto consumer = apply_once(broker, stock.db);
  const auto place_order = [&] {
    const auto two_lines = [](SqlConnection&, Outbox& out) {
      for (int line = 0; line < 2; ++line) out.publish({.topic = "orders", .body = "widget"});
    };
    CHECK_FALSE(attach(to(broker), shop.db).transact(shop.db, {.id = "17"}, two_lines, kPatient)->is_repeat);
  };
  std::ignore = attach(to(broker), shop.db);
  const auto backup = shop.dump();
  place_order();
  shop.load(backup);
  CHECK_FALSE(try_to_attach(broker, shop.db).ok());
  adopt(broker);
  place_order();
  CHECK(settled(broker).size() == 4);
  await_no_backlog(broker);
  CHECK(stock.notes("effects") == Strings(2, "widget"));
}

TEST_CASE("a failover needs no person unless the replica lacks something, even a single commit") {
  const TestDatabase primary(EACH_DIALECT);
  const TestDatabase replica(primary.dialect);
  const bool lags = GENERATE(false, true);
  const BrokerProcess broker;
  const auto db = std::make_shared<Failover>(primary, replica);
  Collected log;
  auto connection = to(broker);
  connection.log = [&](std::string_view line) { log.add(std::string(line)); };
  auto producer = attach(connection, db);
  db->is_frozen = true;
  const auto await_log = [&](const std::string& start) {
    REQUIRE(wait_until(
        [&] { return std::ranges::any_of(log.get(), [&](const auto& line) { return line.starts_with(start); }); }));
  };
  await_log("comparing the database with the broker failed");

  producer.transact(db, write_note("replicated"), kPatient).value();
  replica.load(primary.dump());
  if (lags) producer.transact(db, write_note("lost"), kPatient).value();
  db->is_promoted = true;
  db->is_frozen = false;

  if (lags) {
    await_log("the database has lost transaction");
    await_log("stopped");
    CHECK_THAT(error_of(producer.transact(db, write_note("refused"), kPatient)),
               Mentions("unavailable") && Mentions("lagged at a failover"));
    adopt(broker);
  }
  const auto generation_of = [](const TestDatabase& test) {
    return test.query("SELECT generation FROM halfmq_broker").number();
  };
  REQUIRE(wait_until([&] { return generation_of(replica) > generation_of(primary) + 1; }));
  CHECK(wait_until([&] { return producer.transact(db, write_note("later"), kPatient).ok(); }));
  CHECK(replica.notes() == Strings{"later", "replicated"});
  CHECK_THAT(error_of(try_to_attach(broker, primary.db)), Mentions("is a copy"));
}

TEST_CASE("a replica that lags and is not promoted puts nobody behind") {
  const TestDatabase primary(EACH_SERVER);
  TestDatabase replica(primary.dialect);
  const BrokerProcess broker;
  const std::string read_only = primary.dialect == Dialect::mysql ? "SET SESSION TRANSACTION READ ONLY"
                                                                  : "SET default_transaction_read_only = on";
  const auto writable = std::exchange(replica.db, open_database(replica.url, {.setup = {read_only}}).value());
  const auto db = std::make_shared<Failover>(primary, replica);
  replica.db = writable;
  Collected log;
  auto connection = to(broker);
  connection.log = [&](std::string_view line) { log.add(std::string(line)); };
  auto producer = attach(connection, db);
  replica.load(primary.dump());
  producer.transact(db, write_note("not replicated"), kPatient).value();

  db->is_promoted = true;
  CHECK_THAT(log.await(1).front(), Mentions("comparing the database with the broker failed"));
  db->is_promoted = false;
  CHECK(error_of(try_to_attach(broker, primary.db)) == "ok");
}

TEST_CASE("when another database is adopted, the former original's consumer leaves the group to it") {
  const TestDatabase former(Dialect::sqlite);
  const TestDatabase adopted(Dialect::sqlite);
  const BrokerProcess broker;
  const auto running = apply_once(broker, former.db);
  adopted.load(former.dump());
  CHECK_FALSE(try_to_consume(broker, adopted.db).ok());
  adopt(broker);
  REQUIRE(wait_until([&] { return progress(broker, "stock").consumers == 0; }));

  auto successor = apply_once(broker, adopted.db);
  send_all(broker, "orders", numbers(1, 5));
  await_no_backlog(broker);
  CHECK(adopted.notes("effects") == numbers(1, 5));
  CHECK(former.notes("effects").empty());

  successor.close().value();
  adopt(broker);
  send_all(broker, "orders", {"6"});
  CHECK(wait_until([&] { return former.notes("effects") == Strings{"6"}; }));
}

TEST_CASE("a broker that has gone back undoes nothing, and once resumed it finishes the saga that had committed") {
  WorkflowRig rig(EACH_DIALECT);
  const bool stays_up = GENERATE(false, true);
  std::atomic<bool> can_credit = false;
  const auto credit = [&](SqlConnection& sql, const Step& step) {
    if (!can_credit) throw std::runtime_error("not yet");
    noting("credit")(sql, step);
  };
  const auto steps =
      Steps().saga("debit", {noting("debit"), noting("debit undone")}).saga("credit", {credit, noting("undone")});
  std::optional shop = rig.serve(steps);
  const Saga transfer{.id = "t",
                      .steps = {{"shop", "debit"}, {"shop", "credit"}},
                      .options = {.timeout = kBriefPatience, .retry = kQuickRetries}};
  const Timestamp deadline = rig.initiator.start(transfer)->deadline;
  REQUIRE(wait_until([&] { return rig.initiator.show("t")->steps[1].failures > 0; }));
  Backup backup(rig.broker);
  can_credit = true;
  REQUIRE(rig.outcome("t") == "committed");
  if (!stays_up) shop.reset();
  REQUIRE(wait_until([&] { return std::chrono::system_clock::now() > deadline; }));
  backup.restore();

  CHECK_THAT(error_of(try_to_attach(rig.broker, rig.test.db)), Mentions("the broker has gone back"));
  log_with(rig.broker, "halfmq resume");
  CHECK(rig.initiator.show("t")->state == WorkflowState::running);
  expect_failure(cli(rig.broker, {"resume"}), 1, "--force");
  CHECK(succeed(rig.broker, {"resume", "--force"}) == "resumed 1 database\n");
  if (!stays_up) shop = rig.serve(steps);
  CHECK(rig.outcome("t") == "committed");
  CHECK(rig.effects() == Strings{"t credit", "t debit"});
}

TEST_CASE("a broker that has gone back has no step undone, though it had decided that") {
  WorkflowRig rig(Dialect::sqlite);
  const auto shop = rig.serve(Steps().saga("a", {noting("a"), noting("undone")}));
  rig.initiator.start({.id = "w", .steps = {{"shop", "a"}, {"absent", "b"}}, .options = unhurried()}).value();
  REQUIRE(wait_until([&] { return rig.initiator.show("w")->steps[0].state == StepState::done; }));
  Backup backup(rig.broker);
  std::ignore = attach(to(rig.broker), rig.test.db);
  backup.restore();

  rig.initiator.roll_back("w").value();
  admin_of(rig.broker).resolve_step("w", 1).value();
  log_with(rig.broker, "the broker has gone back");
  CHECK(wait_until([&] { return rig.initiator.show("w")->steps[0].error.starts_with("no participant"); }));
  CHECK(rig.effects() == Strings{"w a"});
  admin_of(rig.broker).resume_broker().value();
  CHECK(rig.outcome("w") == "rolled_back");
}

TEST_CASE("a resumed broker is not told 'rolled back' of a transaction whose marker may have expired") {
  const TestDatabase test(Dialect::sqlite);
  BrokerProcess broker(eager_checks());
  const auto start = [&] {
    return Producer::connect(
        {.connection = to(broker), .group = "shop-orders", .databases = {test.db}, .retention = {.markers = 1ms}});
  };
  run("halfmq-shop",
      {"orders", "--server", broker.address(), "--orders-db", test.url, "--orders", "1", "--die-after", "COMMIT"});
  Backup backup(broker);
  {
    const auto producer = start();
    REQUIRE(settled(broker) == Strings{"1"});
    test.query("DELETE FROM halfmq_marker");
  }
  backup.restore();
  CHECK_FALSE(start().ok());
  admin_of(broker).resume_broker().value();
  const auto producer = start();
  CHECK(wait_until([&] { return admin_of(broker).open_transactions()->at(0).checks > 2; }));
}

}  // namespace
}  // namespace halfmq::test
