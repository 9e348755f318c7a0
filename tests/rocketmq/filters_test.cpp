// What a remoting consumer's filter takes, and what its group skips.
#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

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

}  // namespace
}  // namespace halfmq::test
