// A group's list of members, and their locks on queues.
#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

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
  SimOperator(sim).create_group("stock", 0);
  CHECK(SimOperator(sim).group("stock").members(0).name() == "a");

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
