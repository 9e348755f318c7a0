// How remoting consumers pull, and share a group with other kinds of consumer.
#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("RocketMQ: a pull at the end is parked until a message comes, its time is up, or the broker stops") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all({"1"});
  client.join();
  const int woken = client.post_pull(1);
  const int other_queue = client.post_pull(0, {{"queueId", "1"}});
  sim.pass(14s);
  CHECK(client.answer_to(woken) == nullptr);
  SimRocketMq(sim).send_all({"2"});
  CHECK(client.answer_to(woken)->bodies() == Strings{"2"});
  CHECK(client.answer_to(other_queue) == nullptr);
  sim.pass(1s);
  CHECK(client.answer_to(other_queue)->code == kNothingNew);

  const int last = client.post_pull(2);
  client.send_away();
  sim.settle();
  CHECK(client.answer_to(last)->code == kUnavailable);
  CHECK(client.closed());
}

TEST_CASE("RocketMQ: offsets are dense and outlast a restart, and a backlog is read from disk") {
  SimBroker sim(SimBroker::cramped());
  SimRocketMq client(sim);
  client.send_all(numbers(0, 299));
  client.join();
  CHECK(client.pull(0, {{"sysFlag", "1"}, {"commitOffset", "100"}}).code == kOk);
  sim.restart(EACH_RESTART);
  client.reconnect();

  // It is served before its next heartbeat.
  Strings rest;
  for (auto next = client.offset(); next < 300;) {
    const WireFrame pulled = client.pull(next);
    for (const WireRecord& record : pulled.records()) rest.push_back(record.body + "@" + std::to_string(record.offset));
    next = pulled.number("nextBeginOffset");
  }
  Strings expected;
  for (const std::string& number : numbers(100, 299))
    expected.push_back(std::string(number).append("@").append(number));
  CHECK(rest == expected);
}

TEST_CASE("RocketMQ: a pull leaves out a damaged message, which no offset settles") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all({"intact", "damaged", "behind"});
  sim.stop_and_restart();
  const std::string segment = sim.disk.segments().at(0);
  const std::size_t damaged_at = sim.disk.contents(segment).find("damaged");
  sim.disk.flip_bit(segment, damaged_at);
  client.reconnect();
  client.join();

  const WireFrame pulled = client.pull(0);
  CHECK(pulled.bodies() == Strings{"intact", "behind"});
  CHECK_THAT(sim.warnings.at(0), Mentions(segment));
  client.commit(pulled.number("nextBeginOffset"));
  sim.pass(10min);
  client.commit(client.pull_retries().number("nextBeginOffset"), SimRocketMq::kRetries);
  CHECK(backlog_of_stock(sim) == 1);

  sim.disk.flip_bit(segment, damaged_at);  // The disk reads again.
  sim.pass(10min);
  CHECK(client.pull_retries().bodies() == Strings{"damaged"});
}

TEST_CASE("RocketMQ: a heartbeat may give its enums as numbers, as the C++ client's does") {
  SimBroker sim;
  SimRocketMq client(sim, "cpp", "CPP");
  client.send_all({"order"});
  const auto* heartbeat = R"({"clientID":"cpp","consumerDataSet":[{"groupName":"stock","consumeType":1,
      "messageModel":1,"consumeFromWhere":0,"subscriptionDataSet":[{"topic":"orders","subString":"*",
      "subVersion":"1"}]}]})";
  REQUIRE(client.call(34, {}, heartbeat).code == kOk);
  CHECK(client.pull(client.offset()).bodies() == Strings{"order"});
}

TEST_CASE("RocketMQ: a paused group's pulls wait") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all({"order"});
  client.join();
  client.call(200, {}, R"({"groupName":"stock","consumeEnable":false})");
  const int pull = client.post_pull(0);
  CHECK(client.answer_to(pull) == nullptr);
  SimOperator(sim).update_group("stock", [](auto& settings) { settings.set_paused(false); });
  CHECK(client.answer_to(pull)->bodies() == Strings{"order"});
}

TEST_CASE("RocketMQ: a group keeps its progress, message by message, when it changes protocol") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all(numbers(0, 5));
  {
    SimConsumer native(sim);
    native.take();
    native.ack({"0", "2", "3"});
    native.fail("4");
    native.leave();
  }
  client.join();
  const auto records = client.pull(client.offset()).records();
  REQUIRE(records.size() == 3);
  CHECK(Strings{records[0].body, records[1].body, records[2].body} == Strings{"1", "4", "5"});
  CHECK(records[1].reconsumed == 1);
  client.send_back(records[1]);
  client.commit(5);
  client.drop();

  SimConsumer native(sim);
  CHECK(native.drain() == Strings{"5"});
  sim.pass(1s);
  CHECK(native.take() == Strings{"4"});
  CHECK(native.last_delivery_of("4").attempt() == 3);
}

TEST_CASE("RocketMQ: a group has one kind of consumer at a time") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all(numbers(0, 2));
  SimConsumer native(sim);
  client.join();
  CHECK_THAT(sim.warnings.at(0), Mentions("HalfMQ's SDK"));
  CHECK_THAT(client.call(38, {{"consumerGroup", "stock"}}).remark, Mentions("HalfMQ's SDK"));
  CHECK_THAT(client.pull(0).remark, Mentions("HalfMQ's SDK"));
  CHECK(client.commit(3) == kError);
  native.take();
  native.ack({"0"});
  native.leave();

  client.commit(3);
  CHECK(client.pull(0).code == kMoved);
  CHECK(client.pull(1).bodies() == Strings{"1", "2"});
  SimOperator admin(sim);
  CHECK_THAT(admin.attempt(SimConsumer::subscribe_request({})), Mentions("has RocketMQ consumers"));
  CHECK_THAT(admin.delete_group("stock"), Mentions("stop them first"));
  CHECK_THAT(admin.delete_topic("orders"), Mentions("stop them first"));
  CHECK(admin.group("stock").subscriptions(0).consumers() == 1);

  const int parked = client.post_pull(3);
  SECTION("it unregisters") { client.call(35, {{"consumerGroup", "stock"}}); }
  SECTION("its heartbeat names the group no more") { client.produce(); }
  CHECK(client.answer_to(parked)->code == kUnavailable);
  CHECK(admin.delete_group("stock") == "ok");
}

TEST_CASE("RocketMQ: a broadcast consumer reads everything, and leaves the group's progress alone") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all(numbers(0, 2));
  SimConsumer native(sim);
  native.drain();
  client.join({.model = "BROADCASTING"});
  CHECK(client.pull(0).bodies() == numbers(0, 2));
}

}  // namespace
}  // namespace halfmq::test
