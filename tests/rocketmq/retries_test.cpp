#include <random>
#include <set>

#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

// A consumer that has pulled "fine" and "failing".
struct Failing {
  explicit Failing(const std::string& language = "JAVA") : client(sim, "client", language) {
    client.send("fine");
    client.send("failing", {{"UNIQ_KEY", "A1"}});
    client.join();
    record = client.pull(client.offset()).records().at(1);
  }

  [[nodiscard]] std::uint64_t backlog() { return SimOperator(sim).group("stock").subscriptions(0).backlog(); }

  // As a client does when it cannot send the message back, and as an orderly one gives up.
  WireFrame send_copy(int times, int retries) {
    Named properties = record.properties;
    properties.insert({{"DELAY", "3"}, {"RETRY_TOPIC", "orders"}});
    return client.send(record.body, properties,
                       {{"topic", SimRocketMq::kRetries},
                        {"reconsumeTimes", std::to_string(times)},
                        {"maxReconsumeTimes", std::to_string(retries)}});
  }

  SimBroker sim{SimBroker::cramped()};
  SimRocketMq client;
  WireRecord record;
};

TEST_CASE("RocketMQ: a message that is sent back outlasts the offset that passes it, and a restart") {
  Failing test;
  auto& [sim, client, record] = test;
  CHECK(client.send_back(record, 0) == kOk);
  CHECK(client.send_back(record, 0) == kOk);  // The first reply was lost.
  client.commit(2);
  sim.restart(EACH_RESTART);
  client.reconnect();
  CHECK(client.offset() == 2);
  CHECK(test.backlog() == 1);

  const int parked = client.post_pull(client.offset(SimRocketMq::kRetries), {{"topic", SimRocketMq::kRetries}});
  sim.pass(9999ms);
  CHECK(client.answer_to(parked) == nullptr);
  sim.pass(1ms);
  const WireRecord again = client.answer_to(parked)->records().at(0);
  CHECK(Strings{again.body, again.topic, again.properties.at("UNIQ_KEY")} == Strings{"failing", "orders", "A1"});
  CHECK(again.reconsumed == 1);
  client.commit(again.offset + 1, SimRocketMq::kRetries);
  CHECK(test.backlog() == 0);
}

TEST_CASE("RocketMQ: a retry is settled only by a commit of the delivery that succeeded") {
  Failing test;
  auto& [sim, client, record] = test;
  client.send_back(record);
  client.commit(2);
  sim.pass(1s);
  const WireRecord second = client.pull_retries().records().at(0);

  SECTION("it fails again") { client.send_back(second); }
  SECTION("the broker restarts") {
    sim.lose_power_and_restart();
    client.reconnect();
  }
  sim.pass(1s);
  const WireFrame next = client.pull(second.offset + 1, {{"topic", SimRocketMq::kRetries}});
  client.commit(second.offset + 1, SimRocketMq::kRetries);
  CHECK(next.bodies() == Strings{"failing"});
  CHECK(next.records().at(0).offset > second.offset);
  CHECK(test.backlog() == 1);
}

TEST_CASE(
    "RocketMQ: after its last retry a message is one dead letter, which can be redriven behind the consumer's back") {
  Failing test;
  auto& [sim, client, record] = test;
  client.send_back(record, 1, 1);
  sim.pass(1s);
  const WireRecord last = client.pull_retries().records().at(0);
  client.send_back(last, 1, 1);
  client.send_back(last, 1, 1);
  SimOperator admin(sim);
  CHECK(admin.dead_letters("stock").size() == 1);

  CHECK(admin.redrive("stock") == "1");
  const WireRecord redriven = client.pull(last.offset + 1, {{"topic", SimRocketMq::kRetries}}).records().at(0);
  client.commit(2);
  client.commit(last.offset + 1, SimRocketMq::kRetries);
  CHECK(test.backlog() == 1);
  CHECK(redriven.reconsumed == 0);
  client.commit(redriven.offset + 1, SimRocketMq::kRetries);
  CHECK(test.backlog() == 0);
}

TEST_CASE("RocketMQ: a message that is sent back only after its offset was committed counts up to a dead letter") {
  Failing test;
  auto& [sim, client, record] = test;
  client.commit(2);
  for (int round = 0; round < 2; ++round) {
    for (int attempt = 1; attempt <= 3; ++attempt) {
      CHECK(client.send_back(record, 1, 3) == kOk);
      sim.restart(attempt == 2 ? Restart::clean : Restart::index_lost);
      client.reconnect();
      sim.pass(1s);
      record = client.pull_retries().records().at(0);
      CHECK(record.reconsumed == attempt);
      client.commit(record.offset + 1, SimRocketMq::kRetries);
    }
    client.send_back(record, 1, 3);
    REQUIRE(SimOperator(sim).redrive("stock") == "1");
    client.commit(client.pull_retries().number("nextBeginOffset"), SimRocketMq::kRetries);
  }
}

TEST_CASE("RocketMQ: a copy that is sent to the retry topic stands for its message") {
  Failing test;
  auto& [sim, client, record] = test;
  bool dies = true;
  SECTION("the request to send it back has failed") {
    CHECK(test.send_copy(1, 1).code == kOk);
    dies = false;
  }
  SECTION("5.x gives up") { test.send_copy(3, 2); }
  SECTION("an orderly 4.9 gives up") {
    client.call(41, {}, R"({"consumerGroup":"stock","clientId":"a","mqSet":[{"topic":"orders","queueId":0}]})");
    test.send_copy(2, 2);
  }
  SECTION("Go gives up") { client.send_back(record, -1); }
  client.commit(2);
  sim.pass(10s);
  CHECK(client.pull_retries().bodies() == (dies ? Strings{} : Strings{"failing"}));
  CHECK(SimOperator(sim).dead_letters("stock").size() == (dies ? 1 : 0));
}

TEST_CASE("RocketMQ: a reset to a later time leaves the retries, as it does in RocketMQ") {
  Failing test;
  auto& [sim, client, record] = test;
  client.send_back(record);
  sim.pass(1s);
  client.call(222, {{"topic", "orders"}, {"group", "stock"}, {"timestamp", "-1"}, {"isForce", "true"}});
  sim.restart(EACH_RESTART);
  client.reconnect();
  CHECK(client.offset() == 2);
  CHECK(client.pull_retries().bodies() == Strings{"failing"});
  CHECK(client.pull(0, {{"topic", SimRocketMq::kRetries}, {"consumerGroup", "other"}}).code == kNothingNew);
}

TEST_CASE("RocketMQ: too many retries stop new messages, but not while they are still in their queue") {
  SimBroker sim;
  SimProducer producer(sim);
  SimOperator(sim).create_topic("orders", 1);
  for (int batch = 0; batch < 6; ++batch) producer.send_batch(std::vector<Outgoing>(10'000, {"orders", "x"}));
  SimRocketMq client(sim);
  const bool sent_back = GENERATE(true, false);
  auto& core = sim.engine().core().pull();
  const auto& group = core.catalog.group_to_use("stock");
  const auto& topic = core.catalog.existing_topic("orders");
  core.offsets.follow(group, topic, nullptr);
  for (std::size_t offset = 0; offset < broker::Feed::kMaxRetries; ++offset) {
    core.failures.retry({&group, &topic, broker::after(topic.queues[0].begin(), offset), 1, ""}, 1h, sent_back);
  }
  client.join();
  CHECK(client.pull(client.offset()).code == (sent_back ? kNothingNew : kOk));
}

TEST_CASE("RocketMQ: Go gets no answer when a message cannot be sent back, since it takes any for a success") {
  Failing test("GO");
  auto& [sim, client, record] = test;
  client.reconnect();
  const SimConsumer native(sim);
  const int request = client.post(36, SimRocketMq::send_back_fields(record));
  sim.pass(10s);
  CHECK(client.answer_to(request) == nullptr);
  CHECK_THAT(sim.warnings.at(0), Mentions("refused request 36"));
}

TEST_CASE("RocketMQ: under random failures, lost commits and restarts, every message succeeds before it is settled") {
  std::mt19937 luck(GENERATE(range(1U, 11U)));
  SimBroker sim(SimBroker::cramped());
  SimRocketMq client(sim);
  client.send_all(numbers(0, 59));
  client.join();
  std::map<std::string, std::int64_t> next{{"orders", client.offset()},
                                           {SimRocketMq::kRetries, client.offset(SimRocketMq::kRetries)}};
  std::set<std::string> succeeded;
  const auto backlog = [&] { return SimOperator(sim).group("stock").subscriptions(0).backlog(); };

  for (int round = 0; round < 2000 && backlog() > 0; ++round) {
    for (auto& [topic, offset] : next) {
      const WireFrame pulled = client.pull(offset, {{"topic", topic}, {"maxMsgNums", "3"}});
      offset = pulled.number("nextBeginOffset");
      for (const WireRecord& record : pulled.records()) {
        luck() % 2 == 0 ? void(succeeded.insert(record.body)) : void(client.send_back(record, 1, 1000));
      }
      if (luck() % 3 != 0) client.commit(offset, topic);
    }
    sim.pass(400ms);
    if (luck() % 8 == 0) sim.lose_power_and_restart(&luck);
    if (client.closed() || luck() % 8 == 0) client.reconnect();
    for (auto& [topic, offset] : next) {
      if (luck() % 10 == 0) offset = client.offset(topic);
    }
  }
  CHECK(backlog() == 0);
  CHECK(succeeded.size() == 60);
}

}  // namespace
}  // namespace halfmq::test
