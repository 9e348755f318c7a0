#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

std::uint64_t backlog_of_stock(SimBroker& sim) { return SimOperator(sim).group("stock").subscriptions(0).backlog(); }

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

TEST_CASE("RocketMQ: a filter comes from the heartbeat or from the pull, and passes over the other tags") {
  SimBroker sim;
  SimRocketMq client(sim, "client", GENERATE("JAVA", "GO"));
  for (const std::string tag : {"a", "b", "c", "c"}) client.send(tag, {{"TAGS", tag}});
  CHECK(client.commit(0) == kOk);
  CHECK(client.pull(0, {{"sysFlag", "4"}, {"subscription", "b"}}).bodies() == Strings{"b"});
  client.join({.filter = " a||b "});
  CHECK(client.pull(0).bodies() == Strings{"a", "b"});
  const WireFrame passed = client.pull(2);
  CHECK(passed.code == kNothingMatched);
  CHECK(passed.number("nextBeginOffset") == 4);
}

TEST_CASE("RocketMQ: a pull consumer wants what its pulls ask for, whatever its heartbeat says") {
  SimBroker sim;
  SimRocketMq client(sim);
  SimRocketMq idle(sim, "idle");
  for (const std::string tag : {"a", "b", "a"}) client.send(tag, {{"TAGS", tag}});
  for (SimRocketMq* member : {&client, &idle}) member->join({.style = "CONSUME_ACTIVELY", .version = 0});
  CHECK(client.pull(0, {{"sysFlag", "4"}, {"subscription", "a"}}).bodies() == Strings{"a", "a"});
  CHECK(sim.warnings.empty());

  CHECK(idle.pull(0, {{"sysFlag", "4"}, {"subscription", "b"}}).number("nextBeginOffset") == 0);
  CHECK_THAT(sim.warnings.at(0), Mentions("different filters"));
}

TEST_CASE("RocketMQ: while a group's filters differ, nothing that a member wants is passed over") {
  SimBroker sim;
  SimRocketMq old(sim, "old");
  SimRocketMq updated(sim, "updated");
  for (const std::string tag : {"a", "c", "b", "a"}) old.send(tag, {{"TAGS", tag}});
  old.join({.filter = "a"});
  updated.join({.filter = "a || b"});
  CHECK_THAT(sim.warnings.at(0), Mentions("different filters"));
  CHECK(SimRocketMq(sim).call(38, {{"consumerGroup", "stock"}}).body == R"({"consumerIdList":["updated"]})");

  const WireFrame pulled = old.pull(0);
  CHECK(pulled.bodies() == Strings{"a"});
  CHECK(pulled.number("nextBeginOffset") == 2);
  CHECK(SimOperator(sim).group("stock").subscriptions(0).filters_differ());
  old.commit(2);

  SECTION("it has the queue still") {}
  SECTION("it is back first after a restart") {
    sim.restart(EACH_RESTART);
    old.reconnect();
    CHECK(old.pull(2).code == kNoSubscription);
    old.join({.filter = "a"});
  }
  CHECK(old.pull(2).number("nextBeginOffset") == 2);
  updated.reconnect();
  updated.join({.filter = "a || b"});
  CHECK(updated.pull(updated.offset()).bodies() == Strings{"b", "a"});

  updated.drop();
  CHECK(old.pull(2).bodies().empty());
  sim.pass(1min);
  CHECK(old.pull(2).bodies() == Strings{"a"});
  CHECK_FALSE(SimOperator(sim).group("stock").subscriptions(0).filters_differ());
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

TEST_CASE("RocketMQ: an SQL92 filter applies, even for Go, whose pulls do not say that it has one") {
  SimBroker sim;
  SimRocketMq go(sim, "go", "GO");
  for (const std::string amount : {"3", "7", "many", "9"}) go.send(amount, {{"amount", amount}});
  go.join({.filter = "amount > 5", .type = "SQL92"});
  CHECK(go.pull(go.offset()).bodies() == Strings{"7", "9"});
  go.reconnect();
  CHECK(go.pull(0).code == kNoSubscription);
}

TEST_CASE("RocketMQ: a consumer whose SQL92 filter is wrong gets nothing, and its group skips nothing") {
  SimBroker sim;
  SimRocketMq go(sim, "go", "GO");
  go.send_all({"order"});
  go.join({.filter = "amount >", .type = "SQL92"});
  CHECK_THAT(go.pull(0).remark, Mentions("the SQL92 filter is wrong"));
  CHECK_THAT(sim.log_text(), Mentions("SQL92"));
  go.join({.version = 2});
  CHECK(go.pull(go.offset()).bodies() == Strings{"order"});
}

TEST_CASE("RocketMQ: a member whose connection breaks keeps its filter while it may return") {
  SimBroker sim;
  SimRocketMq euros(sim, "euros");
  SimRocketMq dollars(sim, "dollars");
  dollars.send("dollars", {{"TAGS", "usd"}});
  euros.join({.filter = "eur"});
  dollars.join({.filter = "usd"});
  dollars.drop();
  const auto next_offset = [&] { return euros.pull(euros.offset()).number("nextBeginOffset"); };
  CHECK(next_offset() == 0);
  sim.pass(40s);
  CHECK(next_offset() == 1);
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

TEST_CASE("RocketMQ: members hear of each other, are listed once, and a lock outlasts its connection") {
  SimBroker sim;
  SimRocketMq first(sim, "a");
  first.send_all({"order"});
  first.join();
  CHECK(first.take_requests(40).size() == 1);
  first.join();
  CHECK(first.take_requests(40).empty());
  SimRocketMq second(sim, "b");
  SimRocketMq lingering(sim, "b");
  second.join();
  lingering.join();
  CHECK(first.take_requests(40).size() == 2);
  CHECK(first.call(38, {{"consumerGroup", "stock"}}).body == R"({"consumerIdList":["a","b"]})");

  CHECK(second.lock());
  second.drop();
  CHECK(first.take_requests(40).size() == 1);
  first.lock(42);
  sim.pass(59s);
  CHECK_FALSE(first.lock());
  sim.pass(1s);
  CHECK(first.lock());
  first.lock(42);
  CHECK(lingering.lock());
}

TEST_CASE("RocketMQ: of two processes with one client id, one holds the lock, also across a restart") {
  SimBroker sim(SimBroker::cramped());
  SimRocketMq holder(sim, "same");
  SimRocketMq twin(sim, GENERATE("same", "other"));
  holder.send_all({"order"});
  REQUIRE(holder.lock());
  twin.lock(42);
  CHECK_FALSE(twin.lock());

  SECTION("the holder reconnects") { holder.drop(); }
  SECTION("the broker restarts") { sim.restart(EACH_RESTART); }
  twin.reconnect();
  CHECK_FALSE(twin.lock());
  holder.reconnect();
  holder.join();
  holder.pull(0);
  CHECK(holder.lock());
  CHECK_FALSE(twin.lock());

  sim.pass(1min);
  sim.lose_power_and_restart();
  twin.reconnect();
  CHECK(twin.lock());
}

TEST_CASE("RocketMQ: of two members with one client id, one is given queues") {
  SimBroker sim;
  SimRocketMq older(sim, "same");
  SimRocketMq newer(sim, "same");
  older.join();
  newer.join();
  CHECK(newer.call(38, {{"consumerGroup", "stock"}}).body == R"({"consumerIdList":["same"]})");
  CHECK_THAT(older.call(38, {{"consumerGroup", "stock"}}).body, !Mentions(R"("same")") && !Mentions("[]"));
}

}  // namespace
}  // namespace halfmq::test
