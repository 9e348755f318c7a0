// Transactions whose functions or servers hang.
#include <sqlite3.h>

#include <future>

#include "halfmq/initiator.hpp"
#include "halfmq/participant.hpp"
#include "halfmq/sqlite.hpp"
#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("a deadline frees the locks of a function that hangs, and nothing that it does later counts") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  std::atomic<bool> has_begun = false;
  const auto hang = [&](SqlConnection& sql, Outbox& out) {
    write_note("paid")(sql, out);
    has_begun = true;
    test.query("INSERT INTO notes VALUES ('paid')");  // It waits for this transaction's own lock.
    run_on_handle(test.dialect, sql, "INSERT INTO effects VALUES ('late')");
  };
  // A slow machine may need more time to get that far.
  for (auto timeout = 300ms; !has_begun; timeout *= 2)
    CHECK(producer.transact(test.db, hang, {.timeout = timeout}).error().code == ErrorCode::timed_out);
  CHECK(test.notes("effects").empty());
  producer.transact(test.db, write_note("next"), kPatient).value();
  CHECK(settled(broker) == Strings{"next"});
}

TEST_CASE("a deadline frees SQLite's lock while the function has a cursor open") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  std::atomic<bool> has_begun = false;
  const auto hang = [&](SqlConnection& sql, Outbox&) {
    sqlite3_stmt* cursor = nullptr;
    sqlite3_prepare_v2(dynamic_cast<Sqlite::Connection&>(sql).handle(), "SELECT * FROM sqlite_master", -1, &cursor,
                       nullptr);
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> owner(cursor, sqlite3_finalize);
    has_begun = sqlite3_step(cursor) == SQLITE_ROW;
    if (has_begun) test.query("INSERT INTO notes VALUES ('paid')");  // It waits for this transaction's own lock.
  };
  for (auto timeout = 300ms; !has_begun; timeout *= 2)
    CHECK(producer.transact(test.db, hang, {.timeout = timeout}).error().code == ErrorCode::timed_out);
  CHECK(test.notes() == Strings{"paid"});
}

TEST_CASE("a deadline ends a statement that waits for a lock") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const auto holder = test.borrow();
  holder->query("BEGIN");
  holder->query("INSERT INTO notes VALUES ('paid')");
  CHECK(producer.transact(test.db, write_note("paid"), {.timeout = 300ms}).error().code == ErrorCode::timed_out);
  holder->query("ROLLBACK");
  producer.transact(test.db, write_note("paid"), kPatient).value();
  CHECK(settled(broker) == Strings{"paid"});
}

TEST_CASE("an adapter that cannot be interrupted still commits nothing after the deadline") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  const auto db = std::make_shared<WatchedDatabase>(test.db, &SqlConnection::run);
  auto producer = attach(to(broker), db);
  const auto dawdle = [](SqlConnection& sql, Outbox& out) {
    write_note("late")(sql, out);
    std::this_thread::sleep_for(20ms);
  };
  CHECK(producer.transact(db, dawdle, {.timeout = 10ms}).error().code == ErrorCode::timed_out);
  CHECK(test.notes().empty());
}

TEST_CASE("another member applies the messages of a handler that hangs inside its transaction, each once") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.first_delay = 10ms}}).value();
  send_all(broker, "orders", numbers(1, 5));
  Collected begun;
  std::atomic<bool> is_released = false;
  ConsumerOptions options = reading_orders(to(broker));
  options.handler_timeout = 1s;
  auto hung = Consumer::subscribe(options, test.db,
                                  [&](auto& sql, const ReceivedMessage& message, Outbox& out) {
                                    take_effect(sql, message, out);
                                    if (message.body != "3") return;
                                    begun.add(message.body);
                                    std::ignore = wait_until([&] { return is_released.load(); });
                                  },
                                  {.batch = 10, .transact = kPatient})
                  .value();
  begun.await(1);

  const auto other = apply_once(broker, test.db);
  await_no_backlog(broker);
  is_released = true;
  std::ignore = hung.close();
  CHECK(test.notes("effects") == numbers(1, 5));
  CHECK(sorted(settled(broker, "results")) == numbers(1, 5));
}

TEST_CASE("a consumer that was waiting for a lock runs no handler after closing has timed out") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  const auto handled = std::make_shared<Collected>();
  const auto holder = test.borrow();
  {
    auto consumer =
        Consumer::subscribe(reading_orders(to(broker)), test.db, [handled](auto&, const auto& message, Outbox&) {
          handled->add(message.body);
        }).value();
    holder->query("BEGIN IMMEDIATE");
    send_all(broker, "orders", numbers(1, 1));
    REQUIRE(wait_until([&] { return consumer.status().statistics.received == 1; }));
    std::ignore = consumer.close(50ms);
  }
  holder->query("ROLLBACK");
  CHECK(wait_until([&] { return handled.use_count() == 1; }));
  CHECK(handled->get().empty());
}

TEST_CASE("closing a participant with a deadline hands a hung step to another") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  const auto begun = std::make_shared<Collected>();
  std::promise<void> release;
  const auto serve = [&](bool hangs) {
    Steps steps;
    steps.saga("pay", {[begun, released = hangs ? release.get_future().share() : std::shared_future<void>()](
                           SqlConnection& sql, const Step&, Outbox&) {
                         sql.query("INSERT INTO effects VALUES ('paid')");
                         begun->add("pay");
                         if (released.valid()) released.wait();
                       },
                       nothing_to_do});
    return Participant::serve({.connection = to(broker), .service = "bank"}, test.db, steps).value();
  };
  auto initiator = Initiator::connect(to(broker)).value();
  {
    auto hung = serve(true);
    initiator.start({.id = "w", .steps = {{"bank", "pay"}}}).value();
    begun->await(1);
    CHECK(hung.status().statistics.received == 1);
    CHECK(hung.close(50ms).error().code == ErrorCode::timed_out);
  }
  {
    const auto other = serve(false);
    CHECK(initiator.wait("w")->state == WorkflowState::committed);
  }
  release.set_value();
  CHECK(wait_until([&] { return begun.use_count() == 1; }));
  CHECK(test.notes("effects") == Strings{"paid"});
}

TEST_CASE("a service starts while the broker is down, and works once it is up") {
  const TestDatabase test(EACH_DIALECT);
  BrokerProcess broker;
  broker.stop(SIGTERM);
  ConnectionOptions connection = to(broker);
  connection.require_broker = false;
  auto producer = attach(connection, test.db);
  const auto consumer =
      Consumer::subscribe(reading_orders(connection), test.db, take_effect, {.transact = kPatient}).value();
  Steps steps;
  steps.saga("pay", {nothing_to_do, nothing_to_do});
  const auto participant = Participant::serve({.connection = connection, .service = "bank"}, test.db, steps).value();
  const auto all_are = [&](ConnectionState state) {
    return producer.status().state == state && consumer.status().state == state && participant.status().state == state;
  };
  CHECK(all_are(ConnectionState::waiting));
  CHECK(producer.transact(test.db, write_note("early"), {.prepare_timeout = 10ms}).error().code ==
        ErrorCode::unavailable);

  broker.start();
  REQUIRE(wait_until([&] { return all_are(ConnectionState::connected); }));
  producer.transact(test.db, write_note("paid"), kPatient).value();
  CHECK(Initiator::connect(connection)->run({.id = "w", .steps = {{"bank", "pay"}}})->state ==
        WorkflowState::committed);
  CHECK(wait_until([&] { return test.notes("effects") == Strings{"paid"}; }));
  CHECK(test.query("SELECT COUNT(*) FROM halfmq_broker").number() == 1);
}

TEST_CASE("a copy of a database that starts while the broker is down is refused once it is up") {
  const TestDatabase test(Dialect::sqlite);
  const TestDatabase copy(Dialect::sqlite);
  BrokerProcess broker;
  auto original = attach(to(broker), test.db);
  copy.load(test.dump());
  original.transact(test.db, write_note("paid"), kPatient).value();
  original.close();
  broker.stop(SIGTERM);
  ConnectionOptions connection = to(broker);
  connection.require_broker = false;
  const auto consumer = Consumer::subscribe(reading_orders(connection), copy.db, take_effect).value();
  broker.start();
  REQUIRE(wait_until([&] { return consumer.status().state == ConnectionState::refused; }));
  CHECK(consumer.status().problem.value_or(Error{}).code == ErrorCode::conflict);
  CHECK(copy.notes("effects").empty());
}

}  // namespace
}  // namespace halfmq::test
