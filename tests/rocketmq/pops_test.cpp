// POP, in which a remoting consumer takes messages under leases.
#include "tests/support/sim_grpc.hpp"

namespace halfmq::test {
namespace {

struct Popper {
  WireFrame pop(Named more = {}) {
    more.insert({{"consumerGroup", "stock"}, {"topic", "orders"}, {"maxMsgNums", "32"}, {"invisibleTime", "60000"}});
    return client.call(200'050, more);
  }
  // Code 200053 fails the message instead, for ten seconds.
  int settle(const WireFrame& popped, int code = 200'051) {
    const WireRecord record = popped.records().at(0);
    const Named fields{{"consumerGroup", "stock"},
                       {"topic", "orders"},
                       {"queueId", std::to_string(record.queue)},
                       {"offset", std::to_string(record.offset)},
                       {"extraInfo", "0 0 60000 " + popped.fields.at("reviveQid") + " 0 halfmq 0"},
                       {"invisibleTime", "10000"}};
    return client.call(code, fields).code;
  }

  SimBroker sim;
  SimRocketMq client{sim};
};

TEST_CASE_METHOD(Popper, "POP: a message comes again until it is acknowledged") {
  client.send_all({"order"});
  const WireFrame first = pop();
  CHECK(pop().code == kNothingPopped);
  sim.pass(1min);
  const WireFrame second = pop();
  CHECK(second.records().at(0).reconsumed == 1);
  CHECK(settle(first) == kLeaseLost);
  CHECK(settle(second, 200'053) == kOk);

  sim.restart(EACH_RESTART);
  client.reconnect();
  CHECK(pop().code == kNothingPopped);
  sim.pass(10s);
  const WireFrame third = pop();
  CHECK(third.records().at(0).reconsumed == 2);
  CHECK(settle(third) == kOk);
  CHECK(SimOperator(sim).group("stock").subscriptions(0).backlog() == 0);
}

TEST_CASE_METHOD(Popper, "POP: no message comes with so many failures that Java's client would drop it") {
  SimOperator(sim).create_group("stock", 20);
  client.send_all({"order"});
  for (int failures = 0; failures < 20; ++failures, sim.pass(1min))
    CHECK(pop().records().at(0).reconsumed == std::min(failures, 15));
  CHECK(SimOperator(sim).dead_letters("stock").size() == 1);
}

TEST_CASE_METHOD(Popper, "POP: it applies a filter, shares a group with gRPC, and refuses to be orderly") {
  for (const std::string amount : {"1", "7", "9"}) client.send(amount, {{"amount", amount}});
  CHECK(pop({{"exp", "amount > 5"}, {"expType", "SQL92"}, {"maxMsgNums", "1"}}).bodies() == Strings{"7"});
  CHECK(SimGrpc(sim).receive({.filter = "amount > 5", .is_sql = true}).deliveries() == Strings{"9@1"});
  CHECK(pop({{"order", "true"}}).code == kUnsupported);
}

}  // namespace
}  // namespace halfmq::test
