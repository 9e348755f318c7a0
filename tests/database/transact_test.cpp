#include <atomic>
#include <barrier>
#include <future>

#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

// With this, only a dropped connection brings a check.
Strings late_checks() { return {"--first-check-after", "1h"}; }

TEST_CASE("transact stores the row and delivers the message, and returns the function's value") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const auto result = producer.transact(
      test.db,
      [&](SqlConnection& sql, Outbox& out) {
        REQUIRE(run_on_handle(test.dialect, sql, "INSERT INTO notes VALUES ('paid')"));
        out.publish({.topic = "orders", .body = "paid"});
        out.publish({.topic = "mail", .body = "receipt"});
        return std::make_unique<int>(17);
      },
      kPatient);

  CHECK(*result.value() == 17);
  CHECK(test.notes() == Strings{"paid"});
  CHECK(settled(broker) == Strings{"paid"});
  CHECK(visible(broker, "mail") == Strings{"receipt"});
}

TEST_CASE("a function that throws rolls back, and leaves nothing to the next one on its connection") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const SqlConnection* first = nullptr;
  const auto decline = [&](SqlConnection& sql, Outbox& out) {
    first = &sql;
    write_note("A")(sql, out);
    throw std::range_error("declined");
  };
  CHECK_THROWS_AS(std::ignore = producer.transact(test.db, decline), std::range_error);
  const auto accept = [&](SqlConnection& sql, Outbox& out) {
    CHECK(&sql == first);
    write_note("B")(sql, out);
  };
  CHECK(producer.transact(test.db, accept, kPatient).ok());

  CHECK(test.notes() == Strings{"B"});
  CHECK(settled(broker) == Strings{"B"});
}

TEST_CASE("a message that the broker refuses rolls the database back") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const Status status = producer.transact(
      test.db,
      [](SqlConnection& sql, Outbox& out) {
        write_note("paid")(sql, out);
        out.publish({.topic = "%DLQ%shop"});
      },
      kPatient);
  CHECK(status.error().code == ErrorCode::invalid);
  CHECK(test.notes().empty());
  CHECK(settled(broker).empty());
  CHECK_THAT(producer.transact(open_database(test.url).value(), write_note("x")).error().message,
             Mentions("ProducerOptions::databases"));
}

TEST_CASE("a frozen or dead broker rolls the database back at the deadline, and no lock stays held") {
  const TestDatabase test(EACH_DIALECT);
  const bool frozen = GENERATE(true, false);
  BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  frozen ? broker.process().signal(SIGSTOP) : void(broker.stop(SIGKILL));
  const Status status = producer.transact(test.db, write_note("paid"), {.prepare_timeout = 200ms});

  CHECK(status.error().code == ErrorCode::unavailable);
  CHECK(test.notes().empty());
  CHECK_NOTHROW(test.db->acquire(Database::Purpose::background)->query("INSERT INTO notes VALUES ('paid')"));
  frozen ? broker.process().signal(SIGCONT) : broker.start();
  REQUIRE(producer.flush().ok());
  CHECK(settled(broker).empty());
}

TEST_CASE("once the database has committed, transact succeeds without the broker, and check-back delivers") {
  const TestDatabase test(EACH_DIALECT);
  BrokerProcess broker(late_checks());
  std::atomic<bool> armed = false;
  const auto watched =
      std::make_shared<WatchedDatabase>(test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        if (statement.text == "COMMIT" && armed.exchange(false)) broker.stop(SIGKILL);
        return real.run(statement);
      });
  {
    auto connection = to(broker);
    connection.timeout = 100ms;  // For its report to fail.
    auto producer = attach(connection, watched);
    armed = true;
    CHECK(producer.transact(watched, write_note("paid"), kPatient).ok());
  }
  broker.start();
  REQUIRE(admin_of(broker).open_transactions()->size() == 1);

  const auto idle = attach(to(broker), test.db);
  CHECK(settled(broker) == Strings{"paid"});
}

TEST_CASE("a check waits for a local transaction that is still open, and then follows it") {
  const TestDatabase test(EACH_DIALECT);
  const bool commits = GENERATE(true, false);
  const BrokerProcess broker({"--first-check-after", "1h", "--check-interval", "20ms"});
  Proxy proxy(broker.address());
  auto admin = admin_of(broker);
  const auto sibling = attach(to(broker), test.db);

  std::atomic<bool> armed = false;
  const auto watched =
      std::make_shared<WatchedDatabase>(test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        if (statement.text == "COMMIT" && armed.exchange(false)) {
          proxy.cut();  // To the broker, the producer is dead from here on.
          // A second check means that the first ran into our lock, and did not guess.
          REQUIRE(wait_until([&] { return admin.open_transactions()->at(0).checks >= 2; }));
          if (!commits) throw SqlError("aborted");
        }
        return real.run(statement);
      });
  auto connection = to(proxy.address());
  connection.timeout = 2s;
  auto producer = attach(connection, watched);
  armed = true;
  std::ignore = producer.transact(watched, write_note("paid"), kPatient);

  CHECK(test.notes() == (commits ? Strings{"paid"} : Strings{}));
  CHECK(settled(broker) == test.notes());
  proxy.cut(false);
}

TEST_CASE("an aborted transaction is never delivered, though one check's answer is lost and two more run at once") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker({"--check-timeout", "100ms", "--check-interval", "20ms"});
  Process doomed({harness::sibling_program("halfmq-shop"), "orders", "--server", broker.address(), "--orders-db",
                  test.url, "--orders", "1", "--die-before", "COMMIT"});
  REQUIRE(doomed.wait() == 128 + SIGKILL);
  const TransactionId id = admin_of(broker).open_transactions()->at(0).id;

  std::atomic<int> checks = 0;
  // Each connection has a copy of this function, and so its own `number`.
  const auto watch = [&, number = 0](SqlConnection& real, const SqlStatement& statement) mutable {
    const bool barrier = statement.text.find("'rolled back'") != std::string::npos;
    if (barrier) number = ++checks;
    auto result = real.run(statement);
    if (number == 1 && statement.text == "COMMIT") throw SqlError("the answer is lost");
    // The second stays open until the broker has sent a third to the other producer.
    if (barrier && number == 2) std::ignore = wait_until([&] { return admin_of(broker).transaction(id)->checks >= 3; });
    return result;
  };
  const ProducerOptions options{.connection = to(broker),
                                .group = "shop-orders",
                                .databases = {std::make_shared<WatchedDatabase>(test.db, watch)}};
  [[maybe_unused]] const auto second =
      std::async(std::launch::async, [&] { return Producer::connect(options).value(); });
  const auto first = Producer::connect(options).value();

  CHECK(settled(broker).empty());
  CHECK(admin_of(broker).transaction(id)->state == TransactionState::rolled_back);
  CHECK(checks >= 2);
  CHECK(test.query("SELECT outcome FROM halfmq_marker").text() == "rolled back");
}

TEST_CASE("only a producer attached to the same database is asked") {
  const TestDatabase ours(EACH_DIALECT);
  const TestDatabase theirs(ours.dialect);
  const BrokerProcess broker(eager_checks());
  const auto join = [&](const TestDatabase& test) {
    return Producer::connect({.connection = to(broker), .group = "shop-orders", .databases = {test.db}}).value();
  };
  auto stranger = join(theirs);
  Process doomed({harness::sibling_program("halfmq-shop"), "orders", "--server", broker.address(), "--orders-db",
                  ours.url, "--orders", "1", "--die-after", "COMMIT"});
  REQUIRE(doomed.wait() == 128 + SIGKILL);
  REQUIRE(wait_until([&] { return progress(broker, "shop-orders").consumers == 0; }));
  const TransactionId id = admin_of(broker).open_transactions()->at(0).id;
  CHECK(stranger.outcome(id)->state == TransactionState::prepared);  // A check would have come before this answer.
  stranger.close();

  const auto sibling = join(ours);
  CHECK(settled(broker) == Strings{"1"});
  CHECK(theirs.count("halfmq_marker") == 0);
}

TEST_CASE("a serialization failure at COMMIT reruns the function, and only the second body is delivered") {
  const TestDatabase test(Dialect::postgresql);
  const BrokerProcess broker;
  std::atomic<bool> armed = false;
  const auto rival = test.borrow();
  // Each of the two reads the table and writes to it, and the rival commits between our prepare and our COMMIT.
  const auto watched =
      std::make_shared<WatchedDatabase>(test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        if (statement.text == "COMMIT" && armed.exchange(false)) {
          for (const char* text : {"BEGIN ISOLATION LEVEL SERIALIZABLE", "SELECT COUNT(*) FROM notes",
                                   "INSERT INTO notes VALUES ('rival')", "COMMIT"})
            rival->query(text);
        }
        return real.run(statement);
      });
  auto producer = attach(to(broker), watched);
  armed = true;
  const auto count_notes = [](SqlConnection& sql, Outbox& out) {
    write_note("saw " + sql.query("SELECT COUNT(*) FROM notes").text())(sql, out);
  };
  REQUIRE(producer.transact(watched, count_notes, {.isolation = Isolation::serializable, .prepare_timeout = kPatience})
              .ok());

  CHECK(test.notes() == Strings{"rival", "saw 1"});
  CHECK(settled(broker) == Strings{"saw 1"});
  CHECK(admin_of(broker).topic("RMQ_SYS_TRANS_HALF_TOPIC")->queue_sizes.at(0) == 2);
}

TEST_CASE("a lost COMMIT reply is not taken for a conflict that the function had recovered from") {
  const TestDatabase test(Dialect::postgresql);
  const BrokerProcess broker;
  Proxy proxy(test.address());
  const auto db = open_database(test.url_through(proxy.address())).value();
  auto producer = attach(to(broker), db);
  proxy.lose_reply_to("COMMIT");
  const auto recovering = [](SqlConnection& sql, Outbox& out) {
    sql.query("SAVEPOINT own");
    CHECK_THROWS_AS(sql.query("DO $$ BEGIN RAISE deadlock_detected; END $$"), SqlError);
    sql.query("ROLLBACK TO SAVEPOINT own");
    write_note("paid")(sql, out);
  };
  CHECK(producer.transact(db, "r-1", recovering, kPatient).ok());
  CHECK(proxy.replies_lost() == 1);
  CHECK(settled(broker) == Strings{"paid"});
}

// Two transactions that lock two rows in opposite orders. Returns how often the functions ran, and their statuses.
std::pair<int, std::vector<Status>> deadlock(const TestDatabase& test, Producer& producer,
                                             const TransactOptions& options,
                                             const std::function<void(SqlConnection&)>& on_error) {
  test.query("CREATE TABLE locks (id INTEGER PRIMARY KEY, taken INTEGER)");
  test.query("INSERT INTO locks VALUES (0, 0), (1, 0)");
  std::atomic<int> runs = 0;
  std::barrier both(2);
  const auto cross = [&](int own) {
    bool first_run = true;
    return producer.transact(
        test.db,
        [&](SqlConnection& sql, Outbox& out) {
          ++runs;
          const auto take = [&](int id) {
            if (!run_on_handle(test.dialect, sql,
                               "UPDATE locks SET taken = taken + 1 WHERE id = " + std::to_string(id)))
              on_error(sql);
          };
          take(own);
          if (std::exchange(first_run, false)) both.arrive_and_wait();
          take(1 - own);
          out.publish({.topic = "orders", .body = std::to_string(own)});
        },
        options);
  };
  auto other = std::async(std::launch::async, cross, 1);
  const std::vector statuses{cross(0), other.get()};
  return {runs, statuses};
}

TEST_CASE("a deadlock on the driver's own handle reruns the function") {
  const TestDatabase test(EACH_SERVER);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const auto [runs, statuses] =
      deadlock(test, producer, kPatient, [](SqlConnection&) { throw std::runtime_error("the application's own"); });

  CHECK(runs >= 3);
  CHECK(std::ranges::all_of(statuses, &Status::ok));
  CHECK(test.query("SELECT SUM(taken) FROM locks").number() == 4);
  CHECK(sorted(settled(broker)) == Strings{"0", "1"});
}

TEST_CASE("a deadlock that the application swallows publishes nothing, and its later statements do not commit") {
  const TestDatabase test(EACH_SERVER);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const auto [runs, statuses] = deadlock(
      test, producer, {.max_attempts = 1, .prepare_timeout = kPatience},
      [&](SqlConnection& sql) { run_on_handle(test.dialect, sql, "INSERT INTO notes VALUES ('carried on')"); });

  CHECK(runs == 2);
  CHECK(std::ranges::count_if(statuses, &Status::ok) == 1);
  CHECK(test.notes().empty());
  CHECK(settled(broker).size() == 1);
}

TEST_CASE("any swallowed error that ends the transaction publishes nothing") {
  const TestDatabase test(GENERATE(Dialect::sqlite, Dialect::postgresql));
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const Status status = producer.transact(
      test.db,
      [&](SqlConnection& sql, Outbox& out) {
        write_note("paid")(sql, out);
        const std::string insert = test.dialect == Dialect::sqlite ? "INSERT OR ROLLBACK" : "INSERT";
        CHECK_FALSE(run_on_handle(test.dialect, sql, insert + " INTO notes VALUES ('paid')"));
        run_on_handle(test.dialect, sql, "INSERT INTO notes VALUES ('carried on')");
      },
      kPatient);

  CHECK(status.error().code == ErrorCode::database);
  CHECK(test.notes().empty());
  CHECK(test.count("halfmq_marker") == 0);
  CHECK(settled(broker).empty());
  CHECK(producer.transact(test.db, write_note("next"), kPatient).ok());
}

TEST_CASE("a function's own COMMIT is prevented, or else reported") {
  const TestDatabase test(EACH_DIALECT);
  const bool on_handle = GENERATE(true, false);
  const bool then_throws = GENERATE(true, false);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const auto older_code = [&](SqlConnection& sql, Outbox& out) {
    write_note("debit")(sql, out);
    if (!on_handle) then_throws ? sql.query(" commit") : sql.run({"COMMIT"});
    run_on_handle(test.dialect, sql, "COMMIT");
    run_on_handle(test.dialect, sql, "INSERT INTO notes VALUES ('carried on')");
    if (then_throws) throw std::runtime_error("too late");
  };

  if (on_handle && test.dialect == Dialect::mysql) {
    for (int call = 0; call < 2; ++call) {
      const Error error = producer.transact(test.db, "r-1", older_code, kPatient).error();
      CHECK(error.code == ErrorCode::outcome_unknown);
      CHECK_THAT(error.message, Mentions("ended the transaction itself"));
    }
  } else {
    CHECK_THROWS_WITH(producer.transact(test.db, older_code, kPatient).value(),
                      Mentions("must not begin, commit") || Mentions("too late"));
    CHECK(test.notes().empty());
  }
  CHECK(settled(broker).empty());
  CHECK(producer.transact(test.db, write_note("next"), kPatient).ok());
}

TEST_CASE("what PostgreSQL lets a function commit by itself is reported") {
  const TestDatabase test(Dialect::postgresql);
  const auto way = GENERATE(table<Isolation, std::string>(
      {{Isolation::serializable, "COMMIT; BEGIN"}, {Isolation::read_committed, "ROLLBACK"}}));
  const BrokerProcess broker;
  const auto older_code = [&](SqlConnection& sql, Outbox&) {
    run_on_handle(test.dialect, sql, std::get<1>(way));
    sql.query("INSERT INTO notes VALUES ('carried on')");
  };
  CHECK(attach(to(broker), test.db).transact(test.db, older_code, {.isolation = std::get<0>(way)}).error().code ==
        ErrorCode::outcome_unknown);
}

TEST_CASE("a function that begins with LOCK TABLE sees what was committed before it got the lock") {
  const TestDatabase test(Dialect::postgresql);
  const bool by_default = GENERATE(true, false);
  const BrokerProcess broker;
  const auto db =
      open_database(test.url,
                    {.setup = {by_default ? "SET default_transaction_isolation = 'repeatable read'" : "SELECT 1"}})
          .value();
  const auto count = [&](SqlConnection& sql, Outbox&) {
    test.query("INSERT INTO notes VALUES ('meanwhile')");
    sql.query("LOCK TABLE notes");
    return sql.query("SELECT COUNT(*) FROM notes").number();
  };
  CHECK(attach(to(broker), db)
            .transact(db, count, {.isolation = by_default ? Isolation::database_default : Isolation::repeatable_read})
            .value() == 1);
}

TEST_CASE("reruns are bounded") {
  const TestDatabase test(Dialect::postgresql);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  int runs = 0;
  const auto always_conflicts = [&](SqlConnection& sql, Outbox&) {
    ++runs;
    sql.query("DO $$ BEGIN RAISE serialization_failure; END $$");
  };
  CHECK_THROWS_WITH(std::ignore = producer.transact(test.db, always_conflicts, {.max_attempts = 3}), Mentions("40001"));
  CHECK(runs == 3);
}

TEST_CASE("when the network loses COMMIT's reply, the SDK asks the marker") {
  const TestDatabase test(EACH_SERVER);
  const BrokerProcess broker(late_checks());
  Proxy proxy(test.address());
  const auto db = open_database(test.url_through(proxy.address())).value();
  auto producer = attach(to(broker), db);
  proxy.lose_reply_to("COMMIT");

  CHECK(producer.transact(db, write_note("paid"), kPatient).ok());
  CHECK(proxy.replies_lost() == 1);
  CHECK(test.notes() == Strings{"paid"});
  CHECK(settled(broker) == Strings{"paid"});
}

TEST_CASE("a COMMIT that fails is never guessed at") {
  const TestDatabase test(EACH_DIALECT);
  const bool arrived = GENERATE(true, false);
  const std::string trouble = GENERATE("none", "the database stays away", "the marker is too old");
  CAPTURE(arrived, trouble);
  const BrokerProcess broker(eager_checks());
  std::atomic<bool> armed = false;
  std::atomic<bool> away = false;
  const auto watched =
      std::make_shared<WatchedDatabase>(test.db, [&](SqlConnection& real, const SqlStatement& statement) {
        if (away) throw SqlError("connection refused");
        if (statement.text != "COMMIT" || !armed.exchange(false)) return real.run(statement);
        if (arrived) real.run(statement);
        away = trouble == "the database stays away";
        const auto lost_at = std::chrono::system_clock::now();
        if (trouble == "the marker is too old")
          REQUIRE(wait_until([&] { return std::chrono::system_clock::now() > lost_at + 2ms; }));
        throw SqlError("connection lost");
      });
  auto connection = to(broker);
  if (trouble == "the database stays away") connection.timeout = 200ms;
  auto producer = attach(connection, watched, {.markers = trouble == "the marker is too old" ? 1ms : 1h});
  armed = true;
  const Status status = producer.transact(watched, write_note("paid"), kPatient);
  away = false;

  if (trouble == "none") {
    CHECK(status.ok() == arrived);
  } else {
    CHECK(status.error().code == ErrorCode::outcome_unknown);
  }
  CHECK(test.notes() == (arrived ? Strings{"paid"} : Strings{}));
  CHECK(settled(broker) == test.notes());
}

TEST_CASE("a connection that is cut mid-transaction is not replaced silently, but a stale idle one is") {
  const TestDatabase test(EACH_SERVER);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const bool postgresql = test.dialect == Dialect::postgresql;
  const auto killer = open_database(test.url).value()->acquire(Database::Purpose::work);
  const auto kill = [&](SqlConnection& victim) {
    const std::string session = victim.query(postgresql ? "SELECT pg_backend_pid()" : "SELECT CONNECTION_ID()").text();
    killer->query(postgresql ? "SELECT pg_terminate_backend(" + session + ", 60000)" : "KILL " + session);
  };

  const Status cut = producer.transact(
      test.db,
      [&](SqlConnection& sql, Outbox& out) {
        write_note("first half")(sql, out);
        kill(sql);
        for (int tries = 0; tries < 2; ++tries)
          CHECK_FALSE(run_on_handle(test.dialect, sql, "INSERT INTO notes VALUES ('second half')"));
      },
      kPatient);
  CHECK(cut.error().code == ErrorCode::database);

  kill(*test.borrow());
  CHECK(producer.transact(test.db, write_note("next"), kPatient).ok());
  CHECK(test.notes() == Strings{"next"});
  CHECK(settled(broker) == Strings{"next"});
}

}  // namespace
}  // namespace halfmq::test
