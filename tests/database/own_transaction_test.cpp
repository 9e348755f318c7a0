// Producer::publish_in().
#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

// An application's connection, from a pool that the SDK does not know.
struct Own {
  explicit Own(const std::string& url) : pool(open_database(url).value()) {}

  Result<TransactionId> publish(Producer& producer, const TestDatabase& test, const std::string& note) const {
    sql->query("INSERT INTO notes VALUES (?)", note);
    const auto run = [&](const std::string& statement) { return sql->query(statement).changed; };
    return producer.publish_in(test.db, run, {{.topic = "orders", .body = note}}, {.timeout = timeout});
  }

  std::shared_ptr<Database> pool;
  std::shared_ptr<SqlConnection> sql = pool->acquire(Database::Purpose::work);
  std::chrono::milliseconds timeout = kPatience;
};

TEST_CASE("what is published in the application's own transaction follows its commit, rollback or savepoint") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const Own own(test.url);
  own.sql->query("BEGIN");
  own.publish(producer, test, "rolled back").value();
  own.sql->query("ROLLBACK");

  own.sql->query("BEGIN");
  const TransactionId kept = own.publish(producer, test, "kept").value();
  own.sql->query("SAVEPOINT mine");
  own.publish(producer, test, "undone").value();
  own.sql->query("ROLLBACK TO SAVEPOINT mine");
  // A check neither decides nor spoils a transaction that is still open.
  REQUIRE(wait_until([&] { return producer.outcome(kept)->checks > 0; }));
  CHECK(visible(broker, "orders").empty());
  own.sql->query("COMMIT");
  CHECK(settled(broker) == Strings{"kept"});
  CHECK(test.notes() == Strings{"kept"});
}

TEST_CASE("the producer reports the application's commit by itself, and another instance does if it has gone") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const Own own(test.url);
  // On a slow machine, a check can come first.
  int round = 0;
  REQUIRE(wait_until([&] {
    own.sql->query("BEGIN");
    const TransactionId id = own.publish(producer, test, std::to_string(++round)).value();
    own.sql->query("COMMIT");
    REQUIRE(wait_until([&] { return producer.outcome(id)->state == TransactionState::committed; }));
    return producer.outcome(id)->checks == 0;
  }));

  const auto other = attach(to(broker), test.db);
  own.sql->query("BEGIN");
  own.publish(producer, test, std::to_string(++round)).value();
  producer.close();
  own.sql->query("COMMIT");
  CHECK(settled(broker) == numbers(1, round));
}

TEST_CASE("publishing is refused outside a transaction, and in a copy of the database") {
  const TestDatabase test(EACH_DIALECT);
  const TestDatabase copy(test.dialect);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  CHECK_THAT(error_of(Own(test.url).publish(producer, test, "loose")), Mentions("begin a transaction"));
  CHECK(test.count("halfmq_marker") == 0);

  copy.load(test.dump());
  const Own elsewhere(copy.url);
  elsewhere.sql->query("BEGIN");
  CHECK_THAT(error_of(elsewhere.publish(producer, test, "astray")), Mentions("invalid: the transaction is not in"));
  CHECK(producer.status().statistics.stored == 0);
}

TEST_CASE("after publishing has failed, a commit publishes nothing") {
  const TestDatabase test(EACH_DIALECT);
  BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  Own own(test.url);
  own.timeout = 300ms;
  own.sql->query("BEGIN");
  broker.process().signal(SIGSTOP);
  CHECK(own.publish(producer, test, "unsent").error().code == ErrorCode::unavailable);
  own.sql->query("COMMIT");
  CHECK(test.count("halfmq_marker") == 0);
  broker.process().signal(SIGCONT);
  producer.send({.topic = "orders", .body = "later"}).value();
  CHECK(settled(broker) == Strings{"later"});
}

TEST_CASE("the libpqxx example publishes what it commits") {
  const TestDatabase test(Dialect::postgresql);
  const BrokerProcess broker;
  const auto checker = attach(to(broker), test.db);
  const Finished example =
      run("halfmq-example-pqxx", {broker.address()}, {.environment = {"DATABASE_URL=" + test.url}});
  CHECK(example.errors.empty());
  CHECK(settled(broker, "notes") == Strings{"kept"});
  CHECK(test.notes() == Strings{"kept"});
}

}  // namespace
}  // namespace halfmq::test
