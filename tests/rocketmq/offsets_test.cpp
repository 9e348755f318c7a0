// Where a group of remoting consumers starts, and which offsets move it.
#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("RocketMQ: an offset from past the end settles nothing, and its client is sent to the group's") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all(numbers(0, 4));
  client.join();
  client.commit(2);
  const WireFrame moved = client.pull(900, {{"sysFlag", "1"}, {"commitOffset", "900"}});
  CHECK(moved.code == kMoved);
  CHECK(moved.number("nextBeginOffset") == 2);
  CHECK(backlog_of_stock(sim) == 3);
}

TEST_CASE("RocketMQ: a known group starts a new queue at its beginning") {
  SimBroker sim(SimBroker::retentive());
  SimRocketMq client(sim);
  const WireRole role{.start = GENERATE("CONSUME_FROM_TIMESTAMP", "CONSUME_FROM_LAST_OFFSET")};
  client.send_all({"first"});
  client.join(role);
  client.pull(0);
  client.reconnect();

  REQUIRE(client.call(17, {{"topic", "orders"}, {"readQueueNums", "8"}, {"writeQueueNums", "8"}}).code == kOk);
  client.send("in a new queue", {}, {{"queueId", "7"}});
  sim.pass(73h);
  client.join(role);
  const WireFrame start = client.call(14, {{"consumerGroup", "stock"}, {"topic", "orders"}, {"queueId", "7"}});
  REQUIRE(start.code == kOk);
  CHECK(start.number("offset") == 0);
}

TEST_CASE("RocketMQ: a new group starts at the oldest message of a young queue, and otherwise where it says") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all(numbers(0, 4));
  const Named queue{{"consumerGroup", "stock"}, {"topic", "orders"}, {"queueId", "0"}};
  SECTION("young") {
    sim.pass(71h);
    client.join();
    CHECK(client.offset() == 0);
    // Once it has started, no absence makes it skip anything.
    sim.pass(30 * 24h);
    client.reconnect();
    CHECK(client.offset() == 0);
  }
  SECTION("old, or from a time") {
    const bool old = GENERATE(true, false);
    sim.pass(old ? 72h : 0h);
    client.join({.start = old ? "CONSUME_FROM_LAST_OFFSET" : "CONSUME_FROM_TIMESTAMP"});
    CHECK(client.call(14, queue).code == kNotFound);
    CHECK(client.pull(4).bodies() == Strings{"4"});
    CHECK(client.offset() == 4);
  }
}

TEST_CASE("RocketMQ: a request for an offset is never refused, since Java 4.9 would then jump to the end") {
  SimBroker sim;
  SimRocketMq client(sim);
  CHECK(client.offset("absent") == 0);
  client.send_all({"order"});
  CHECK(client.call(14, {{"consumerGroup", "not a name"}, {"topic", "orders"}, {"queueId", "0"}}).number("offset") ==
        0);
  const SimConsumer native(sim);
  CHECK(client.offset() == 0);
}

TEST_CASE("RocketMQ: a former owner's stale offset does not move the group back, and a seek does") {
  SimBroker sim;
  SimRocketMq former(sim, "former");
  SimRocketMq owner(sim, "owner");
  former.send_all(numbers(0, 9));
  for (SimRocketMq* client : {&former, &owner}) client->join({.style = "CONSUME_ACTIVELY"});
  former.commit(2);
  owner.commit(8);
  former.commit(3);
  former.commit(3);
  CHECK(backlog_of_stock(sim) == 2);

  CHECK(owner.pull(5).bodies() == numbers(5, 9));
  owner.commit(6);
  sim.restart(EACH_RESTART);
  CHECK(SimRocketMq(sim).offset() == 6);
}

TEST_CASE("RocketMQ: a live consumer follows a rewind or a skip, and its old offset does not undo them") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all(numbers(0, 2));
  sim.pass(1s);
  const broker::Time middle = sim.now();
  client.send_all(numbers(3, 5));
  client.join();
  const std::int64_t position = GENERATE(1, 6);
  client.commit(position);
  const int parked = client.post_pull(6);

  const Named reset{{"topic", "orders"},
                    {"group", "stock"},
                    {"timestamp", std::to_string(broker::unix_ms(middle))},
                    {"isForce", "true"}};
  CHECK_THAT(SimRocketMq(sim).call(222, reset).body, Mentions(R"("queueId":0,"topic":"orders"}:3)"));
  CHECK(client.answer_to(parked)->code == kMoved);
  SECTION("it stays connected") {}
  SECTION("it reconnects") { client.reconnect(); }
  SECTION("the broker restarts") {
    sim.restart(EACH_RESTART);
    client.reconnect();
  }
  client.report(6);
  CHECK(client.pull(position).number("nextBeginOffset") == 3);
  CHECK(backlog_of_stock(sim) == 3);

  CHECK(client.pull(client.offset()).bodies() == numbers(3, 5));
  client.commit(6);
  CHECK(backlog_of_stock(sim) == 0);
}

TEST_CASE("RocketMQ: a tool's offset moves the group either way, and one that is ignored is refused") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all(numbers(0, 9));
  client.join();
  client.pull(client.offset());
  client.report(8);

  for (const std::int64_t offset : {3, 5}) {
    CHECK(SimRocketMq(sim).commit(offset) == kOk);
    CHECK(client.commit(8) == kError);
    CHECK(client.pull(8).number("nextBeginOffset") == offset);
    CHECK(client.offset() == offset);
  }
  CHECK(SimRocketMq(sim).commit(11) == kError);
  CHECK(backlog_of_stock(sim) == 5);
}

TEST_CASE("RocketMQ: a tool's offset in one queue leaves the consumers of the others alone") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all({"first"});
  client.send("second", {}, {{"queueId", "1"}});
  client.join();
  client.pull(client.offset());
  REQUIRE(client.pull(0, {{"queueId", "1"}}).bodies() == Strings{"second"});

  CHECK(SimRocketMq(sim).commit(1) == kOk);
  CHECK(client.pull(1, {{"queueId", "1"}}).code == kNothingNew);
  client.report(1, 1);
  CHECK(backlog_of_stock(sim) == 0);
}

TEST_CASE("RocketMQ: a group's only pull consumer can go back with its first offset") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all(numbers(0, 9));
  client.report(8);
  client.reconnect();
  client.join({.style = "CONSUME_ACTIVELY"});
  client.report(2);
  CHECK(backlog_of_stock(sim) == 8);
}

TEST_CASE("RocketMQ: a consumer that has stopped pulling is told of a reset, once") {
  SimBroker sim;
  SimRocketMq stuck(sim);
  stuck.send_all(numbers(0, 2));
  stuck.join();
  REQUIRE(stuck.lock());
  stuck.pull(stuck.offset());
  sim.pass(1s);
  REQUIRE(SimOperator(sim).skip("stock", sim.now()) == "3");

  const bool by_lock = GENERATE(true, false);
  for (int round = 0; round < 2; ++round) by_lock ? void(stuck.lock()) : stuck.report(0);
  const auto told = stuck.take_requests(220);
  REQUIRE(told.size() == 1);
  CHECK(told[0].body == R"({"offsetTable":{{"brokerName":"halfmq","queueId":0,"topic":"orders"}:3}})");
}

TEST_CASE("RocketMQ: after a rewind, the offset that a lite pull consumer goes on reporting settles nothing") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send_all(numbers(0, 9));
  client.join({.style = "CONSUME_ACTIVELY"});
  client.commit(10);
  SimOperator(sim).rewind("stock", {});
  CHECK(client.pull(client.pull(10).number("nextBeginOffset")).bodies() == numbers(0, 9));
  client.commit(10);
  CHECK(backlog_of_stock(sim) == 10);
  client.commit(4);
  client.commit(10);
  CHECK(backlog_of_stock(sim) == 0);
}

}  // namespace
}  // namespace halfmq::test
