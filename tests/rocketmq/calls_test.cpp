// Request and reply, recall, and the searches that tools make.
#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("RocketMQ: a reply goes to its requester, and its sender learns whether it arrived") {
  SimBroker sim;
  SimRocketMq requester(sim, "requester");
  SimRocketMq replier(sim, "replier");
  requester.send("question", {{"REPLY_TO_CLIENT", "requester"}, {"CORRELATION_ID", "7"}});
  replier.join();
  const Named asked = replier.pull(0).records().at(0).properties;
  const Named fields = replier.send_fields({{"REPLY_TO_CLIENT", asked.at("REPLY_TO_CLIENT")}, {"CORRELATION_ID", "7"}},
                                           {{"topic", asked.at("CLUSTER") + "_REPLY_TOPIC"}});
  const int reply = replier.post(324, fields, "answer");
  const WireFrame arrived = requester.take_requests(326).at(0);
  CHECK(arrived.body == "answer");
  CHECK(replier.answer_to(reply) == nullptr);

  const bool is_taken = GENERATE(true, false);
  is_taken ? requester.respond(arrived, kOk) : requester.drop();
  sim.settle();
  REQUIRE(replier.answer_to(reply) != nullptr);
  CHECK(replier.answer_to(reply)->code == (is_taken ? kOk : kError));
  requester.drop();
  CHECK_THAT(replier.call(324, fields, "late").remark, Mentions("not connected"));
}

TEST_CASE("RocketMQ: a recall cancels the copies that retries have stored, and no other message with that id") {
  SimBroker sim;
  SimRocketMq client(sim);
  const Named properties{{"UNIQ_KEY", "reused"}, {"TIMER_DELAY_SEC", "60"}};
  client.send("recalled", properties);
  sim.pass(3s);
  const std::string handle = client.send("recalled", properties).fields.at("recallHandle");
  client.send("changed", properties);
  CHECK(client.call(370, {{"topic", "orders"}, {"recallHandle", handle}}).fields.at("msgId") == "reused");
  CHECK_THAT(client.call(370, {{"topic", "other"}, {"recallHandle", handle}}).remark, Mentions("not a recall handle"));
  sim.pass(2min);
  CHECK(sim.visible("orders") == Strings{"changed"});
}

Strings search(SimRocketMq& client, const std::string& topic, broker::Time until) {
  const Named fields{{"topic", topic},
                     {"key", "k"},
                     {"maxNum", "32"},
                     {"beginTimestamp", "0"},
                     {"endTimestamp", std::to_string(broker::unix_ms(until))}};
  Strings bodies = client.call(12, fields).bodies();
  std::ranges::sort(bodies);
  return bodies;
}

TEST_CASE("RocketMQ: a search by key finds messages behind any number of others with that key") {
  SimBroker sim;
  SimRocketMq client(sim);
  for (const std::string& body : numbers(1, 3)) client.send(body, {{"KEYS", "k"}});
  const broker::Time early = sim.now();
  sim.pass(1min);
  const std::string topic = GENERATE("orders", "noise");
  for (int count = 0; count < 320; ++count) client.send("newer", {{"KEYS", "k"}}, {{"topic", topic}});
  sim.restart(EACH_RESTART);
  client.reconnect();
  CHECK(search(client, "orders", topic == "orders" ? early : sim.now()) == numbers(1, 3));
  CHECK(search(client, topic, sim.now()) == Strings(32, "newer"));
}

TEST_CASE("RocketMQ: a search by key finds retries and dead letters in their own topics") {
  SimBroker sim;
  SimRocketMq client(sim);
  for (const std::string body : {"retried", "dead", "fine"}) client.send(body, {{"KEYS", "k"}});
  client.join();
  const auto records = client.pull(client.offset()).records();
  client.send_back(records.at(0));
  client.send_back(records.at(1), -1);
  sim.pass(1min);
  CHECK(client.pull_retries().bodies() == Strings{"retried"});
  CHECK(search(client, SimRocketMq::kRetries, sim.now()) == Strings{"retried"});
  CHECK(search(client, "%DLQ%stock", sim.now()) == Strings{"dead"});
}

}  // namespace
}  // namespace halfmq::test
