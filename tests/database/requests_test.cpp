// transact() with a request id.
#include <atomic>
#include <barrier>
#include <future>

#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("a request id runs once, and its repeats, concurrent or later, get the stored result") {
  const TestDatabase test(EACH_DIALECT);
  const Isolation isolation = GENERATE(Isolation::database_default, Isolation::serializable);
  const TransactOptions options{.isolation = isolation, .max_attempts = 100, .prepare_timeout = kPatience};
  const BrokerProcess broker;
  std::atomic<int> runs = 0;
  const auto pay = [&](SqlConnection& sql, Outbox& out) {
    const std::string note = "payment " + std::to_string(++runs);
    write_note(note)(sql, out);
    return note + std::string("\0\xff'", 3);
  };
  const std::string expected("payment 1\0\xff'", 12);
  {
    auto producer = attach(to(broker), test.db);
    std::vector<std::future<std::string>> calls(6);
    for (auto& call : calls)
      call = std::async(std::launch::async, [&] { return producer.transact(test.db, "r-1", pay, options).value(); });
    for (auto& call : calls) CHECK(call.get() == expected);
  }
  CHECK(attach(to(broker), test.db).transact(test.db, "r-1", pay, options).value() == expected);
  CHECK(runs == 1);
  CHECK(settled(broker) == Strings{"payment 1"});
}

TEST_CASE("a request that failed can be made again, and ids that differ at all are distinct") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const auto fail = [](SqlConnection&, Outbox&) -> int { throw std::range_error("declined"); };
  CHECK_THROWS_AS(std::ignore = producer.transact(test.db, "key", fail), std::range_error);

  const std::string stem(199, 'k');
  const Strings ids{"key",
                    "Key",
                    "key ",
                    "kéy",
                    "'); DROP TABLE notes; --",
                    std::string("key\0", 4),
                    stem + "a",
                    stem + "b",
                    std::string(1024, '\xff')};
  int runs = 0;
  const auto count = [&](SqlConnection&, Outbox&) { return -(++runs); };
  for (int round = 0; round < 2; ++round) {
    int expected = 0;
    for (const auto& id : ids) CHECK(producer.transact(test.db, id, count).value() == --expected);
  }
  CHECK(producer.transact(test.db, "", count).error().code == ErrorCode::invalid);
  CHECK(producer.transact(test.db, std::string(1025, 'k'), count).error().code == ErrorCode::invalid);

  auto other_group = Producer::connect({.connection = to(broker), .group = "SHOP", .databases = {test.db}}).value();
  CHECK(other_group.transact(test.db, "key", count).value() == -10);
}

TEST_CASE("a request id with another fingerprint is a conflict, and the caller can tell a repeat") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db);
  const auto pay = [&](const std::string& amount) {
    const auto work = [&](SqlConnection& sql, Outbox& out) {
      write_note(amount)(sql, out);
      return "paid " + amount;
    };
    return producer.transact(test.db, {.id = "payment-1", .fingerprint = amount}, work, kPatient);
  };
  CHECK_FALSE(pay("700")->is_repeat);
  CHECK(error_of(pay("900")) == "conflict: the request id 'payment-1' was used before, for another request");
  CHECK(pay("700")->is_repeat);
  CHECK(pay("700")->returned == "paid 700");
  CHECK(producer.transact(test.db, "payment-1", write_note("no fingerprint"), kPatient).ok());
  CHECK(test.notes() == Strings{"700"});
  CHECK(settled(broker) == Strings{"700"});
}

TEST_CASE("a request id that is used again after its row has gone is new to the next service too") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  auto producer = attach(to(broker), test.db, {.requests = 100ms});
  const auto consumer = apply_once(broker, test.db);
  for (int week = 0; week < 2; ++week) {
    const auto pay = [](SqlConnection&, Outbox& out) { out.publish({.topic = "orders", .body = "wages"}); };
    producer.transact(test.db, "payday", pay, kPatient).value();
    REQUIRE(wait_until([&] { return test.count("halfmq_request") == 0; }));
  }
  CHECK(settled(broker).size() == 2);
  await_no_backlog(broker);
  CHECK(test.notes("effects") == Strings(2, "wages"));
}

}  // namespace
}  // namespace halfmq::test
