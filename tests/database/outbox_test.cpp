// Cancellations and hooks in an Outbox, and what a handler with a database can throw.
#include "halfmq/testing.hpp"
#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

Message reminder() { return {.topic = "reminders", .delay = 1h}; }

TEST_CASE("a cancellation and a hook take effect only with the commit") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  Collected log;
  ConnectionOptions connection = to(broker);
  connection.log = [&](std::string_view line) { log.add(std::string(line)); };
  auto producer = attach(connection, test.db);
  const MessageId id = producer.send(reminder()).value();
  Strings hooks;
  const auto pay = [&](bool fails) {
    return [&, fails](SqlConnection& sql, Outbox& out) {
      sql.query("INSERT INTO notes VALUES ('paid')");
      out.cancel(id);
      out.after_commit([] { throw std::runtime_error("the cache is down"); });
      out.after_commit([&, own = std::make_unique<int>()] { hooks = test.notes(); });
      if (fails) throw std::runtime_error("declined");
    };
  };
  CHECK_THROWS_WITH(producer.transact(test.db, pay(true), kPatient), "declined");
  CHECK(hooks.empty());
  CHECK(to_string(admin_of(broker).trace(id)->state) == "delayed");

  producer.transact(test.db, "r-1", pay(false), kPatient).value();
  CHECK(std::exchange(hooks, {}) == Strings{"paid"});
  CHECK_THAT(log.await(1).front(), Mentions("the cache is down"));
  producer.flush().value();
  CHECK(to_string(admin_of(broker).trace(id)->state) == "cancelled");
  producer.transact(test.db, "r-1", pay(false), kPatient).value();
  CHECK(hooks.empty());
}

TEST_CASE("a handler's hook runs although the reply to its COMMIT was lost") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  std::atomic<SqlConnection*> doomed = nullptr;
  const auto db = std::make_shared<WatchedDatabase>(test.db, [&](SqlConnection& real, const SqlStatement& statement) {
    if (statement.text.starts_with("INSERT INTO notes")) doomed = &real;
    SqlResult result = real.run(statement);
    if (statement.text != "COMMIT" || doomed != &real) return result;
    doomed = nullptr;
    throw SqlError("the connection was lost");
  });
  Collected hooks;
  const auto handle = [&](SqlConnection& sql, const ReceivedMessage&, Outbox& out) {
    sql.query("INSERT INTO notes VALUES ('paid')");
    out.after_commit([&] { hooks.add("ran"); });
  };
  const auto consumer = Consumer::subscribe(reading_orders(to(broker)), db, handle, {.transact = kPatient}).value();
  send_all(broker, "orders", numbers(1, 1));
  await_no_backlog(broker);
  CHECK(hooks.get() == Strings{"ran"});
}

TEST_CASE("a cancellation whose verdict was lost holds its timer until a check commits it") {
  const TestDatabase test(Dialect::sqlite);
  testing::Broker broker;
  const auto db = std::make_shared<WatchedDatabase>(
      test.db, [&, is_armed = false](SqlConnection& real, const SqlStatement& statement) mutable {
        if (statement.text.starts_with("INSERT INTO notes")) is_armed = true;
        if (statement.text == "COMMIT" && std::exchange(is_armed, false)) broker.stop();
        return real.run(statement);
      });
  auto producer = attach(to(broker.connection().server), db);
  const MessageId id = producer.send(reminder()).value();
  const auto pay = [&](SqlConnection& sql, Outbox& out) {
    sql.query("INSERT INTO notes VALUES ('paid')");
    out.cancel(id);
  };
  producer.transact(db, pay, kPatient).value();
  CHECK(producer.close(10ms).error().code == ErrorCode::timed_out);
  broker.start();
  broker.advance(2h);

  auto admin = Admin::connect(broker.connection()).value();
  CHECK(to_string(admin.trace(id)->state) == "delayed");
  const auto successor = attach(broker.connection(), test.db);
  CHECK(wait_until([&] { return to_string(admin.trace(id)->state) == "cancelled"; }));
}

TEST_CASE("a handler that cancels a message before its commit waits, and loses no attempt") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  auto open = producer.prepare({reminder()}).value();
  const MessageId id{open.id()};
  CHECK(producer.cancel(id).error().code == ErrorCode::not_committed);
  CHECK(producer.transact(
                    test.db, [&](auto&, Outbox& out) { out.cancel(id); }, kPatient)
            .error()
            .code == ErrorCode::not_committed);

  Collected attempts;
  const auto consumer = apply_once(broker, test.db, {.transact = {.max_attempts = 1}},
                                   [&](auto&, const ReceivedMessage& message, Outbox& out) {
                                     attempts.add(std::to_string(message.attempt));
                                     out.cancel(id);
                                   });
  send_all(broker, "orders", {"paid"});
  attempts.await(4);
  open.commit().value();
  await_no_backlog(broker);
  CHECK(attempts.get().back() == "1");
  CHECK(wait_until([&] { return to_string(admin_of(broker).trace(id)->state) == "cancelled"; }));
}

TEST_CASE("a handler that rejects its message undoes its own work, cancellations and hooks, and no other's") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  const MessageId id = Producer::connect({.connection = to(broker)})->send(reminder()).value();
  send_all(broker, "orders", {"first", "malformed", "last"});
  Collected hooks;
  const auto consumer =
      apply_once(broker, test.db, {.batch = 10}, [&](auto& sql, const ReceivedMessage& message, Outbox& out) {
        take_effect(sql, message, out);
        out.after_commit([&, body = message.body] { hooks.add(body); });
        if (message.body != "malformed") return;
        out.cancel(id);
        throw Reject("cannot parse it");
      });
  await_no_backlog(broker);
  CHECK(hooks.get() == Strings{"first", "last"});
  CHECK(test.notes("effects") == Strings{"first", "last"});
  CHECK(visible(broker, "%DLQ%stock") == Strings{"malformed"});
  CHECK(to_string(admin_of(broker).trace(id)->state) == "delayed");
}

}  // namespace
}  // namespace halfmq::test
