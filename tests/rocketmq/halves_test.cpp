#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

// Answers every check, as a checker would that finds the client's id in its database, until none is left.
void confirm_all(SimBroker& sim, SimRocketMq& producer) {
  producer.produce();
  sim.pass(6s);
  for (const WireFrame& check : producer.take_requests(39)) producer.end(check.address(), "A1", Ending::commit, true);
  REQUIRE(SimOperator(sim).open_transactions().empty());
}

TEST_CASE("RocketMQ: a half send that is retried, even after a restart and to another queue, yields one message") {
  const Restart how = EACH_RESTART;
  SimBroker sim(SimBroker::cramped());
  SimRocketMq producer(sim);
  const auto first = producer.half("order", "A1");
  sim.restart(how);
  sim.pass(3s);
  producer.reconnect();
  const auto second = producer.half("order", "A1", {{"queueId", "1"}});

  SECTION("its producer commits") { producer.end(second, "A1", Ending::commit); }
  SECTION("its producer does not know") { producer.end(second, "A1", Ending::unknown); }
  SECTION("its producer dies") {}
  SECTION("a check of the first overtakes the producer's commit") {
    if (GENERATE(true, false)) producer.end(second, "A1", Ending::roll_back, true);
    producer.end(first, "A1", Ending::commit, true);
    CHECK(producer.end(second, "A1", Ending::commit) == kOk);
  }
  SECTION("a check has guessed at the first, and is repeated") {
    producer.end(first, "A1", Ending::roll_back, true);
    producer.end(second, "A1", Ending::commit);
  }
  sim.restart(how);
  producer.reconnect();
  confirm_all(sim, producer);
  CHECK(sim.visible("orders") == Strings{"order"});
}

TEST_CASE("RocketMQ: a half send that is retried dozens of times yields one message") {
  SimBroker sim;
  SimRocketMq producer(sim);
  for (int attempt = 0; attempt < 40; ++attempt) producer.half("order", "A1");
  producer.end(producer.half("order", "A1"), "A1", Ending::commit);
  sim.restart(EACH_RESTART);
  producer.reconnect();
  confirm_all(sim, producer);
  CHECK(sim.visible("orders") == Strings{"order"});
}

TEST_CASE("RocketMQ: a first attempt that arrives after its retry has committed yields no second message") {
  SimBroker sim;
  SimRocketMq producer(sim);
  const Named delayed{{"bornTimestamp", std::to_string(broker::unix_ms(sim.now()))}};
  sim.pass(3s);
  producer.end(producer.half("order", "A1"), "A1", Ending::commit);

  SimRocketMq(sim).half("order", "A1", delayed);
  confirm_all(sim, producer);
  CHECK(sim.visible("orders") == Strings{"order"});
}

TEST_CASE("RocketMQ: a producer's own commit counts, though its message is used again before the verdicts arrive") {
  SimBroker sim;
  SimRocketMq producer(sim);
  const std::array halves{producer.half("order", "A1"), producer.half("order", "A1"), producer.half("order", "A1")};
  CHECK(producer.end(halves[0], "A1", Ending::roll_back) == kOk);
  CHECK(producer.end(halves[2], "A1", Ending::commit) == kOk);

  std::size_t expected = 2;
  SECTION("it rolls back") {
    CHECK(producer.end(halves[1], "A1", Ending::roll_back) == kOk);
    expected = 1;
  }
  SECTION("it commits") { CHECK(producer.end(halves[1], "A1", Ending::commit) == kOk); }
  SECTION("it commits after a check has taken it for a resend") {
    producer.end(halves[1], "A1", Ending::commit, true);
    CHECK(producer.end(halves[1], "A1", Ending::commit) == kOk);
  }
  SECTION("it leaves the verdict to a check") {
    if (GENERATE(true, false)) producer.end(halves[1], "A1", Ending::commit, true);
    producer.end(halves[1], "A1", Ending::unknown);
    sim.restart(EACH_RESTART);
    producer.reconnect();
    confirm_all(sim, producer);
  }
  CHECK(sim.visible("orders").size() == expected);
}

TEST_CASE("RocketMQ: a half that follows one which its producer has ended is no resend of it") {
  SimBroker sim;
  SimRocketMq producer(sim);
  const auto first = producer.half("order", "A1");
  const auto second = producer.half("order", "A1");

  SECTION("both commit, and the second verdict is lost") {
    producer.end(first, "A1", Ending::commit);
    confirm_all(sim, producer);
    CHECK(sim.visible("orders").size() == 2);
  }
  SECTION("the first fails, and a check of the second overtakes its commit") {
    producer.end(first, "A1", Ending::unknown);
    producer.end(first, "A1", Ending::roll_back, true);
    producer.end(second, "A1", Ending::commit, true);
    producer.end(second, "A1", Ending::commit);
    CHECK(sim.visible("orders").size() == 1);
  }
}

TEST_CASE("RocketMQ: a producer that has lost its connection may still be at work, so a guess is checked once more") {
  SimBroker sim;
  SimRocketMq preparer(sim);
  preparer.half("order", "A1");
  if (GENERATE(true, false)) sim.restart(EACH_RESTART);
  preparer.reconnect();
  preparer.produce();
  sim.pass(6s);
  preparer.end(preparer.take_requests(39).at(0).address(), "A1", Ending::roll_back, true);
  preparer.drop();

  SimRocketMq other(sim);
  other.produce();
  sim.pass(1min);
  const bool committed = GENERATE(true, false);
  other.end(other.take_requests(39).at(0).address(), "A1", committed ? Ending::commit : Ending::roll_back, true);
  sim.pass(1h);
  CHECK(other.take_requests(39).empty());
  CHECK(sim.visible("orders").size() == (committed ? 1 : 0));
}

TEST_CASE("RocketMQ: a guess from while the local transaction may be running is checked once more") {
  SimBroker sim(SimBroker::cramped());
  SimRocketMq preparer(sim);
  const auto half = preparer.half("order", "A1");
  sim.pass(6s);
  preparer.end(preparer.take_requests(39).at(0).address(), "A1", Ending::roll_back, true);
  SimRocketMq other(sim);
  other.produce();
  sim.pass(10min);
  REQUIRE(other.take_requests(39).size() + preparer.take_requests(39).size() == 0);

  SECTION("its producer dies") { preparer.drop(); }
  SECTION("its producer reports no verdict") {
    preparer.end(half, "A1", Ending::unknown);
    preparer.produce("other");
  }
  SECTION("the broker restarts") {
    sim.restart(EACH_RESTART);
    other.reconnect();
    other.produce();
  }
  sim.pass(5s);
  other.end(other.take_requests(39).at(0).address(), "A1", Ending::commit, true);
  CHECK(sim.visible("orders") == Strings{"order"});
}

TEST_CASE("RocketMQ: a guess after the producer has reported is the last") {
  SimBroker sim;
  SimRocketMq preparer(sim);
  preparer.end(preparer.half("order", "A1"), "A1", Ending::unknown);
  sim.pass(6s);
  preparer.end(preparer.take_requests(39).at(0).address(), "A1", Ending::roll_back, true);
  sim.restart(EACH_RESTART);
  preparer.reconnect();
  preparer.produce();
  sim.pass(1h);
  CHECK(preparer.take_requests(39).empty());
}

TEST_CASE("RocketMQ: a consumer is given the transaction's id, also on a retry, and can send the message on") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.end(client.half("order", "A1"), "A1", Ending::commit);
  client.send("plain", {{"UNIQ_KEY", "A2"}});
  client.join();
  const auto records = client.pull(0).records();
  CHECK_FALSE(records.at(1).properties.contains("TRAN_MSG"));
  client.send_back(records[0]);
  sim.pass(1s);

  for (const WireRecord& record : {records[0], client.pull_retries().records().at(0)}) {
    CHECK(Strings{record.properties.at("TRAN_MSG"), record.properties.at("UNIQ_KEY")} == Strings{"true", "A1"});
    CHECK(client.send(record.body, record.properties, {{"topic", "copies"}}).code == kOk);
  }
  CHECK(sim.visible("copies") == Strings{"order", "order"});
}

TEST_CASE("RocketMQ: a send is never merged into a half that is rolled back, even if its clock has gone back") {
  SimBroker sim;
  SimRocketMq producer(sim);
  producer.end(producer.half("order", "A1"), "A1", Ending::roll_back);
  producer.end(producer.half("order", "A1", {{"bornTimestamp", "1"}}), "A1", Ending::commit);
  CHECK(sim.visible("orders") == Strings{"order"});
}

TEST_CASE("RocketMQ: halves that only share the client's id are separate") {
  SimBroker sim;
  SimRocketMq producer(sim);
  const auto first = producer.half("order", "A1");
  CHECK(producer.half("another body", "A1") != first);
  CHECK(producer.half("order", "A1", {{"topic", "refunds"}}) != first);
  CHECK(producer.half("order", "") != producer.half("order", ""));

  // The application sends the same object again. Its rollback must not touch the first, whose work may have committed.
  const Ending ending = GENERATE(Ending::unknown, Ending::commit);
  producer.end(first, "A1", ending);
  const auto second = producer.half("order", "A1");
  producer.end(second, "A1", Ending::roll_back);
  producer.end(first, "A1", Ending::commit, true);
  CHECK(sim.visible("orders") == Strings{"order"});
}

TEST_CASE("RocketMQ: a retry that follows a check's rollback is a new half, and is checked") {
  SimBroker sim;
  SimRocketMq producer(sim);
  const auto first = producer.half("order", "A1");
  sim.pass(6s);
  producer.end(producer.take_requests(39).at(0).address(), "A1", Ending::roll_back, true);

  const auto second = producer.half("order", "A1");
  CHECK(second != first);
  sim.pass(6s);
  CHECK(producer.take_requests(39).at(0).address() == second);
}

TEST_CASE("RocketMQ: a repeated or late commit yields one message, in the queue that was chosen") {
  SimBroker sim(SimBroker::cramped());
  SimRocketMq producer(sim);
  const auto half = producer.half("order", "A1", {{"queueId", "2"}});
  sim.restart(EACH_RESTART);
  producer.reconnect();
  SECTION("after a check's commit") { producer.end(half, "A1", Ending::commit, true); }
  SECTION("after a check's rollback") { producer.end(half, "A1", Ending::roll_back, true); }
  CHECK(producer.end(half, "A1", Ending::commit) == kOk);
  sim.lose_power_and_restart();
  producer.reconnect();
  CHECK(producer.end(half, "A1", Ending::commit) == kOk);

  const auto sizes = SimOperator(sim).topic("orders").queue_sizes();
  CHECK(std::vector(sizes.begin(), sizes.end()) == std::vector<std::uint64_t>{0, 0, 1, 0});
}

TEST_CASE("RocketMQ: a check's commit after the producer's rollback is a conflict") {
  SimBroker sim;
  SimRocketMq producer(sim);
  const auto half = producer.half("order", "A1");
  producer.end(half, "A1", Ending::roll_back);
  CHECK(producer.end(half, "A1", Ending::commit, true) == kError);
  CHECK_THAT(sim.warnings.at(0), Mentions("verdict conflict 1"));
  CHECK(sim.visible("orders").empty());
}

TEST_CASE("RocketMQ: an ending that names another's half, or one that is yet to come, decides nothing") {
  SimBroker sim;
  SimRocketMq producer(sim);
  const auto half = producer.half("order", "A1");
  SimProducer(sim).prepare("orders", "native");
  CHECK(producer.end(half, "from before a wipe", Ending::commit) == kError);
  for (const std::int64_t other : {half + 1, half + 2, INT64_MAX, std::int64_t{-1}}) {
    CHECK(producer.end(other, "A2", Ending::roll_back) == kError);
  }
  SimOperator admin(sim);
  const TxnId first = admin.open_transactions().at(0);
  CHECK_THAT(admin.attempt(verdict({first.instance, first.sequence + 2}, wire::ROLLED_BACK)),
             Mentions("never prepared"));

  CHECK(producer.end(producer.half("next", "A2"), "A2", Ending::commit) == kOk);
  CHECK(sim.visible("orders") == Strings{"next"});
  CHECK(admin.open_transactions().size() == 2);
}

TEST_CASE("RocketMQ: a check waits for a producer of its group, and its answer may come on another connection") {
  SimBroker sim;
  const auto half = SimRocketMq(sim).half("order", "A1");
  SimRocketMq name_server_only(sim);
  SimRocketMq other_group(sim);
  other_group.produce("other");
  sim.pass(1h);

  SimRocketMq producer(sim);
  producer.produce();
  const WireFrame check = producer.take_requests(39).at(0);
  const WireRecord record = check.records().at(0);
  CHECK(check.address() == half);
  CHECK(check.fields.at("transactionId") == "A1");
  CHECK(Strings{record.topic, record.body, record.properties.at("PGROUP"), record.properties.at("UNIQ_KEY"),
                record.properties.at("TRANSACTION_CHECK_TIMES")} == Strings{"orders", "order", "shop", "A1", "1"});

  name_server_only.end(half, "A1", Ending::unknown, true);
  sim.pass(5s);
  CHECK(producer.take_requests(39).size() == 1);
  CHECK(name_server_only.take_requests(39).empty());
  CHECK(other_group.take_requests(39).empty());
}

TEST_CASE("RocketMQ: a half may set its first check, and a delay") {
  SimBroker sim;
  SimRocketMq client(sim);
  const auto half = client
                        .send("order", {{"TRAN_MSG", "true"},
                                        {"PGROUP", "shop"},
                                        {"UNIQ_KEY", "A1"},
                                        {"DELAY", "2"},
                                        {"CHECK_IMMUNITY_TIME_IN_SECONDS", "60"}})
                        .address();
  sim.pass(59s);
  CHECK(client.take_requests(39).empty());
  sim.pass(1s);
  CHECK(client.take_requests(39).size() == 1);
  CHECK(client.call(33, {{"offset", std::to_string(half)}}).bodies() == Strings{"order"});
  client.end(half, "A1", Ending::commit, true);

  client.join();
  sim.pass(5s);
  CHECK(client.pull(0).code == kNothingNew);
  sim.pass(1ms);
  CHECK(client.pull(0).records().at(0).properties.at("UNIQ_KEY") == "A1");
  CHECK(client.call(33, {{"offset", std::to_string(half)}}).bodies() == Strings{"order"});
}

}  // namespace
}  // namespace halfmq::test
