#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

using Answer = wire::CheckAnswer;
using Ids = std::vector<TxnId>;

TEST_CASE("a guess from while the preparer is connected is checked once more when that has gone") {
  SimBroker broker(SimBroker::cramped());
  const bool committed = GENERATE(true, false);
  SimProducer preparer(broker, {});
  SimProducer checker(broker);
  const TxnId txn = preparer.prepare("orders", "paid");
  broker.pass(6s);
  REQUIRE(checker.take_checks() == Ids{txn});

  SECTION("it dies later") {
    checker.answer(txn, Answer::ROLL_BACK);
    broker.pass(1h);
    CHECK(checker.take_checks().empty());
    preparer.drop();
  }
  SECTION("it dies while the checker is looking") {
    preparer.drop();
    checker.answer(txn, Answer::ROLL_BACK);
  }
  SECTION("the broker restarts") {
    checker.answer(txn, Answer::ROLL_BACK);
    broker.restart(EACH_RESTART);
    checker.reconnect();
    broker.pass(5s);
    // The restart has cut the preparer off, and it may be at work still.
    checker.answer(checker.take_checks().at(0), Answer::ROLL_BACK);
    broker.pass(55s);
  }
  broker.pass(5s);
  REQUIRE(checker.take_checks() == Ids{txn});
  checker.answer(txn, committed ? Answer::COMMIT : Answer::ROLL_BACK);

  broker.restart(Restart::power_loss);
  checker.reconnect();
  broker.pass(1h);
  CHECK(checker.take_checks().empty());
  CHECK(broker.visible("orders").size() == (committed ? 1 : 0));
}

TEST_CASE("the first check comes on time with the messages, and its answer delivers them") {
  SimBroker broker(GENERATE(broker::EngineOptions{}, SimBroker::cramped()));
  SimProducer producer(broker);
  const TxnId txn = producer.next_id();
  REQUIRE(producer.attempt(producer.prepare_request(txn, {{"orders", "paid"}, {"mail", "receipt"}})) == "ok");
  broker.pass(5999ms);
  REQUIRE(producer.checks.empty());
  broker.pass(1ms);

  REQUIRE(producer.checks.size() == 1);
  const auto& halves = producer.checks[0].messages();
  REQUIRE(halves.size() == 2);
  CHECK(halves[1].topic() == "mail");
  CHECK(body_of(halves[0].content()) == "paid");
  CHECK(body_of(halves[1].content()) == "receipt");
  CHECK(producer.answer(txn, Answer::COMMIT) == "ok");
  CHECK(broker.visible("mail") == Strings{"receipt"});
}

TEST_CASE("two unknown answers and then a direct verdict end the checks") {
  const bool commit = GENERATE(true, false);
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId txn = producer.prepare("orders", "paid");
  for (const Duration wait : {6s, 5s}) {
    broker.pass(wait);
    REQUIRE(producer.take_checks() == Ids{txn});
    producer.answer(txn, Answer::UNKNOWN);
  }
  REQUIRE((commit ? producer.commit(txn) : producer.roll_back(txn)) == "ok");

  broker.pass(1h);
  CHECK(producer.take_checks().empty());
  CHECK(broker.visible("orders").size() == (commit ? 1 : 0));
}

TEST_CASE("checks back off to once a minute, never end, and flag the transaction as stuck") {
  SimBroker broker;
  SimProducer producer(broker);
  SimOperator admin(broker);
  const TxnId txn = producer.prepare("orders", "paid");
  const auto expect_check_after = [&](Duration wait) {
    broker.pass(wait - 1ms);
    REQUIRE(producer.take_checks().empty());
    broker.pass(1ms);
    REQUIRE(producer.take_checks() == Ids{txn});
    producer.answer(txn, Answer::UNKNOWN);
  };
  for (const Duration wait : {6s, 5s, 10s, 20s, 40s, 60s, 60s, 60s}) expect_check_after(wait);
  CHECK_FALSE(admin.transaction(txn).stuck());
  CHECK(broker.warnings.empty());

  for (int round = 0; round < 100; ++round) expect_check_after(60s);
  CHECK(admin.transaction(txn).stuck());
  CHECK(admin.transaction(txn).checks() == 108);
  REQUIRE(broker.warnings.size() == 1);
  CHECK_THAT(broker.warnings[0], Mentions(txn.text() + " is stuck"));
  CHECK(producer.answer(txn, Answer::COMMIT) == "ok");
  CHECK_FALSE(admin.transaction(txn).stuck());
}

TEST_CASE("silence or garbage in answer to a check decides nothing, and the broker asks again") {
  const bool garbage = GENERATE(false, true);
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId txn = producer.prepare("orders", "paid");
  broker.pass(6s);
  REQUIRE(producer.take_checks() == Ids{txn});
  if (garbage) producer.answer(txn, static_cast<Answer::Answer>(77));

  broker.pass(garbage ? 5s : 15s);
  CHECK(producer.take_checks() == Ids{txn});
  CHECK(SimOperator(broker).transaction(txn).state() == wire::PREPARED);
  CHECK(broker.visible("orders").empty());
}

TEST_CASE("after a crash only the open transaction is checked") {
  SimBroker broker(GENERATE(broker::EngineOptions{}, SimBroker::cramped()));
  SimProducer producer(broker);
  const TxnId open = producer.prepare("orders", "open");
  for (const auto& body : numbers(1, 50)) {
    REQUIRE(producer.commit(producer.prepare("orders", body)) == "ok");
    REQUIRE(producer.roll_back(producer.prepare("orders", "not " + body)) == "ok");
  }
  broker.lose_power_and_restart();
  producer.reconnect();
  broker.pass(6s);

  CHECK(producer.take_checks() == Ids{open});
  CHECK(broker.visible("orders") == numbers(1, 50));
}

TEST_CASE("a producer that connects days later and never sends is asked at once") {
  SimBroker broker;
  const TxnId txn = SimProducer(broker).prepare("orders", "paid");
  broker.pass(72h);
  const auto waiting = SimOperator(broker).transaction(txn);
  CHECK(waiting.stuck());
  CHECK(waiting.checks() == 0);

  SimProducer successor(broker);
  CHECK(successor.take_checks() == Ids{txn});
}

TEST_CASE("a check goes only to its own group and checker") {
  SimBroker broker;
  const TxnId order = SimProducer(broker, {"orders-db"}).prepare("orders", "paid");
  const TxnId bill = SimProducer(broker, {"billing-db"}).prepare("bills", "sent");
  SimProducer stranger(broker, {"orders-db", "billing-db"}, "another-group");
  SimProducer orders(broker, {"orders-db"});
  SimProducer billing(broker, {"billing-db"});
  broker.pass(6s);

  CHECK(orders.take_checks() == Ids{order});
  CHECK(billing.take_checks() == Ids{bill});
  CHECK(stranger.take_checks().empty());
}

TEST_CASE("the producer that prepared is asked for as long as its work is running") {
  SimBroker broker;
  SimProducer sibling(broker);
  SimProducer owner(broker);
  const TxnId txn = owner.prepare("orders", "paid");
  for (const Duration wait : {6s, 5s, 10s}) {
    broker.pass(wait);
    REQUIRE(owner.take_checks() == Ids{txn});
    owner.answer(txn, Answer::STILL_RUNNING);
  }
  broker.pass(20s);
  REQUIRE(sibling.take_checks().empty());

  SECTION("its death hands the check on at once") {
    owner.drop();
    broker.settle();
  }
  SECTION("its silence hands the next check on") { broker.pass(10s + 40s); }
  CHECK(sibling.take_checks() == Ids{txn});
}

TEST_CASE("a transaction with a firm checker is checked the moment its producer is gone, and its rollback is final") {
  SimBroker broker;
  SimProducer sibling(broker);
  SimProducer owner(broker);
  owner.prepare("orders", "waits its six seconds");
  const TxnId txn = owner.next_id();
  auto request = owner.prepare_request(txn, {{"orders", "paid"}});
  request.mutable_prepare()->set_check_when_orphaned(true);
  REQUIRE(owner.attempt(request) == "ok");
  REQUIRE(sibling.take_checks().empty());

  SECTION("its connection drops") { owner.drop(); }
  SECTION("the broker restarts") {
    GENERATE(true, false) ? broker.stop_and_restart() : broker.lose_power_and_restart();
    sibling.reconnect();
  }
  broker.settle();
  CHECK(sibling.take_checks() == Ids{txn});
  CHECK(sibling.answer(txn, Answer::FIRM_ROLL_BACK) == "ok");
  CHECK_THAT(sibling.commit(txn), Mentions("already rolled back by a checker"));
}

TEST_CASE("a first check set far later than the interval comes neither early nor never") {
  SimBroker broker({.core = {.checks = {.first_check_after = 1s, .interval = 1s}}});
  SimProducer producer(broker);
  const TxnId txn = producer.next_id();
  auto request = producer.prepare_request(txn, {{"orders", "paid"}});
  request.mutable_prepare()->set_first_check_after_ms(broker::to_millis(2h));
  REQUIRE(producer.attempt(request) == "ok");
  broker.pass(1h);
  GENERATE(true, false) ? broker.stop_and_restart() : broker.lose_power_and_restart();
  producer.reconnect();

  broker.pass(1h - 1ms);
  CHECK(producer.take_checks().empty());
  broker.pass(1ms);
  REQUIRE(producer.checks.size() == 1);
  CHECK(producer.checks[0].number() == 1);
}

TEST_CASE("checks in flight are bounded, and one that always fails delays none of the other 99") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId bad = producer.prepare("orders", "bad");
  for (const auto& body : numbers(1, 99)) producer.prepare("orders", body);
  broker.pass(6s);
  CHECK(producer.checks.size() == broker::CheckBack::kMaxChecksPerChecker);

  while (!producer.checks.empty()) {
    for (const TxnId id : producer.take_checks()) {
      if (id != bad) producer.answer(id, Answer::COMMIT);
    }
  }
  CHECK(broker.visible("orders") == numbers(1, 99));
  CHECK(SimOperator(broker).open_transactions() == Ids{bad});
}

TEST_CASE("twenty rounds of checks on 10000 open bodies add nothing to the log") {
  constexpr std::size_t kOpen = 10'000;
  SimBroker broker({.core = {.checks = {.interval = 1min}}});
  SimProducer producer(broker);
  const std::string body(4096, 'x');
  for (std::size_t i = 0; i < kOpen; ++i)
    producer.post(producer.prepare_request(producer.next_id(), {{"orders", body}}));
  broker.pass(6s);
  const auto before = broker.engine().log().synced();

  for (int round = 0; round < 20; ++round, broker.pass(1min)) {
    std::size_t checked = 0;
    for (; !producer.checks.empty(); broker.settle()) {
      for (const TxnId id : producer.take_checks()) {
        wire::Request unknown;
        id.copy_to(*unknown.mutable_check_answer()->mutable_id());
        producer.post(unknown);
        ++checked;
      }
    }
    REQUIRE(checked == kOpen);
  }
  CHECK(broker.engine().log().synced() == before);
  CHECK(SimOperator(broker).open_transactions().size() == kOpen);
}

}  // namespace
}  // namespace halfmq::test
