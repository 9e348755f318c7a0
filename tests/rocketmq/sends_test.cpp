#include <zlib.h>

#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

std::string deflated(const std::string& text) {
  std::string packed(::compressBound(text.size()), '\0');
  uLongf size = packed.size();
  ::compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(text.data()), text.size());
  return packed.substr(0, size);
}

std::string batch_entry(const std::string& body, const Named& properties = {}) {
  const std::string text = wire_properties(properties);
  return big_endian(22 + body.size() + text.size(), 4) + std::string(12, '\0') + big_endian(body.size(), 4) + body +
         big_endian(text.size(), 2) + text;
}

TEST_CASE("RocketMQ: a send is answered only once it is durable, and routes and heartbeats do not wait for that") {
  SimBroker sim;
  SimRocketMq client(sim);
  sim.writer.pause();
  const int send = client.post(10, client.send_fields({}), "order");
  CHECK(client.call(105, {{"topic", "TBW102"}}).code == kOk);
  CHECK(client.call(105, {{"topic", "absent"}}).code == kNoTopic);
  client.join();
  const int pull = client.post_pull(0);
  CHECK(client.answer_to(send) == nullptr);
  CHECK(client.answer_to(pull) == nullptr);

  sim.writer.pause(false);
  sim.settle();
  CHECK(client.answer_to(send)->code == kOk);
  CHECK(client.answer_to(pull)->bodies() == Strings{"order"});
}

TEST_CASE("RocketMQ: plain sends are never merged, since the client's id can repeat") {
  SimBroker sim;
  SimRocketMq client(sim);
  for (int count = 0; count < 2; ++count)
    CHECK(client.send("order", {{"UNIQ_KEY", "A1"}}).number("queueOffset") == count);
  const WireFrame found = client.call(12, {{"topic", "orders"}, {"key", "A1"}, {"_UNIQUE_KEY_QUERY", "true"}});
  CHECK(found.bodies() == Strings{"order", "order"});
  CHECK(client.call(12, {{"topic", "orders"}, {"key", "A1"}, {"endTimestamp", "5"}}).code == kNotFound);
}

TEST_CASE("RocketMQ: a plain send that is retried has the same dedup id, and no other message has it") {
  SimBroker sim;
  SimRocketMq client(sim);
  const Named id{{"UNIQ_KEY", "A1"}};
  client.send("order", id);
  client.send("order", id, {{"bornTimestamp", "7"}});
  client.send("changed", id);
  client.send("order", {{"UNIQ_KEY", "A2"}});
  client.send("order", {{"UNIQ_KEY", "A1"}, {"HALFMQ_ID", "received before"}, {"HALFMQ_DEDUP_IDS", "stale"}});
  client.send(batch_entry("order", id) + batch_entry("order", id), {}, {{"batch", "true"}});
  client.join();
  Strings ids;
  for (const WireRecord& record : client.pull(0).records()) ids.push_back(record.properties.at("HALFMQ_DEDUP_IDS"));
  REQUIRE(ids.size() == 7);
  CHECK(ids[0] == ids[1]);
  CHECK(std::set(ids.begin(), ids.end()).size() == 6);
}

TEST_CASE("RocketMQ: a batch takes consecutive offsets of one queue, or is not stored at all") {
  SimBroker sim;
  SimRocketMq client(sim);
  const Named fields = client.send_fields({}, {{"queueId", "3"}});
  const std::string whole = batch_entry("1") + batch_entry("2", {{"TAGS", "t"}});
  CHECK_THAT(client.call(320, fields, whole.substr(0, whole.size() - 1)).remark, Mentions("in the middle"));
  CHECK_THAT(client.call(320, fields, whole + batch_entry("3", {{"TRAN_MSG", "true"}})).remark, Mentions("half"));
  CHECK(client.call(320, fields, "").code == kIllegal);

  const WireFrame reply = client.call(320, fields, whole);
  CHECK(reply.fields.at("msgId").size() == 65);
  CHECK(reply.number("queueId") == 3);
  client.join();
  CHECK(client.pull(reply.number("queueOffset"), {{"queueId", "3"}}).bodies() == Strings{"1", "2"});
}

TEST_CASE("RocketMQ: a send that can never succeed gets the status that clients do not retry, and stores nothing") {
  const auto [body, properties, more, cause] = GENERATE(table<std::string, Named, Named, std::string>({
      {"not zlib", {}, {{"sysFlag", "1"}}, "corrupt"},
      {"not lz4", {}, {{"sysFlag", "257"}}, "corrupt"},
      {"not zstd", {}, {{"sysFlag", "513"}}, "corrupt"},
      {deflated(std::string((4U << 20U) + 1, 'x')), {}, {{"sysFlag", "1"}}, "expands to more than 4194304"},
      {std::string((4U << 20U) + 1, 'x'), {}, {}, "the limit is 4194304"},
      {"", {{"note", std::string(32'000, 'x')}}, {}, "the limit is 32000"},
      {"", {{"TIMER_DELAY_MS", "soon"}}, {}, "'soon', which is not a number"},
      {"", {{"TIMER_DELAY_SEC", "9223372036854775807"}}, {}, "366 days"},
      {"", {{"INNER_MULTI_DISPATCH", "%LMQ%a"}}, {}, "INNER_MULTI_DISPATCH"},
      {"", {{"__LITE_TOPIC", "a"}}, {}, "__LITE_TOPIC"},
      {"", {{"_SYS_MSG_PRIORITY_", "1"}}, {}, "_SYS_MSG_PRIORITY_"},
      {"", {{"TIMER_DEL_UNIQKEY", "a"}}, {}, "TIMER_DEL_UNIQKEY"},
      {"", {}, {{"topic", "RMQ_SYS_TRANS_HALF_TOPIC"}}, "system topic"},
      {"", {}, {{"topic", "%DLQ%stock"}}, "reserved"},
      {"", {}, {{"topic", "%RETRY%stock"}}, "dead-letter redrive"},
      {"", {}, {{"topic", "a/b"}}, "may hold only"},
  }));
  SimBroker sim;
  const WireFrame reply = SimRocketMq(sim).send(body, properties, more);
  CHECK(reply.code == kIllegal);
  CHECK_THAT(reply.remark, Mentions(cause));
  CHECK(SimOperator(sim).topics() == Strings{"RMQ_SYS_TRANS_HALF_TOPIC"});
}

TEST_CASE("RocketMQ: the largest body is expanded whole") {
  SimBroker sim;
  const std::string largest(4U << 20U, 'x');
  CHECK(SimRocketMq(sim).send(deflated(largest), {}, {{"sysFlag", "769"}}).code == kOk);
  const bool whole = sim.visible("orders") == Strings{largest};
  CHECK(whole);
}

TEST_CASE("RocketMQ: a delayed message keeps its queue across a restart, and a level past the last counts as that") {
  SimBroker sim;
  SimRocketMq client(sim);
  client.send("order", {{"DELAY", "99"}}, {{"queueId", "2"}});
  sim.restart(EACH_RESTART);
  client.reconnect();
  client.join();
  sim.pass(2h);
  CHECK(client.pull(0, {{"queueId", "2"}}).code == kNothingNew);
  sim.pass(1ms);
  CHECK(client.pull(0, {{"queueId", "2"}}).bodies() == Strings{"order"});
}

TEST_CASE("RocketMQ: a native message that a record cannot hold whole is still readable, and says what it lacks") {
  SimBroker sim;
  SimProducer producer(sim);
  auto request = SimProducer::send_request(producer.next_id(), {{.topic = "orders", .body = "order", .tag = "paid"}});
  for (const auto& [name, value] : Named{{"long", std::string(40'000, 'x')},
                                         {"split",
                                          "a\x02"
                                          "b"},
                                         {"TAGS", "forged"},
                                         {"kept", "yes"}}) {
    auto& property = *request.mutable_send()->mutable_messages(0)->mutable_content()->add_properties();
    property.set_name(name);
    property.set_value(value);
  }
  REQUIRE(producer.attempt(request) == "ok");

  SimRocketMq client(sim);
  client.join();
  Named properties = client.pull(0).records().at(0).properties;
  for (const char* name : {"HALFMQ_ID", "WAIT", "CLUSTER", "MSG_REGION", "TRACE_ON"})
    CHECK(properties.erase(name) == 1);
  CHECK(properties == Named{{"TAGS", "paid"}, {"kept", "yes"}, {"HALFMQ_OMITTED", "3"}});
}

TEST_CASE("RocketMQ: a topic can gain queues, while its ordering keys keep theirs and its consumers go on") {
  SimBroker sim;
  SimProducer producer(sim);
  const auto send_keyed = [&] {
    for (const std::string& key : numbers(1, 20)) producer.send("orders", key, key);
  };
  send_keyed();
  const auto before = SimOperator(sim).topic("orders").queue_sizes();
  SimConsumer consumer(sim);
  consumer.drain();

  SimRocketMq client(sim);
  const auto resize = [&](const std::string& queues) {
    return client.call(17, {{"topic", "orders"}, {"readQueueNums", queues}, {"writeQueueNums", queues}});
  };
  CHECK_THAT(resize("2").remark, Mentions("cannot lose any"));
  CHECK_THAT(resize("257").remark, Mentions("at most 256"));
  client.send("in between", {}, {{"topic", "other"}});
  CHECK(resize("7").code == kOk);
  CHECK(client.send("in a new queue", {}, {{"queueId", "6"}}).number("queueId") == 6);
  CHECK(consumer.drain() == Strings{"in a new queue"});

  sim.restart(EACH_RESTART);
  producer.reconnect();
  send_keyed();
  const auto sizes = SimOperator(sim).topic("orders").queue_sizes();
  CHECK(std::vector(sizes.begin(), sizes.end()) ==
        std::vector<std::uint64_t>{2 * before[0], 2 * before[1], 2 * before[2], 2 * before[3], 0, 0, 1});
}

TEST_CASE("RocketMQ: a malformed frame closes only its own connection") {
  const auto framed = [](const std::string& rest) { return big_endian(rest.size(), 4) + rest; };
  const auto with_header = [&](const std::string& header) { return framed(big_endian(header.size(), 4) + header); };
  SimBroker sim;
  SimRocketMq healthy(sim);
  for (const std::string& bytes :
       {std::string("\x16\x03\x01\x02"), std::string("GET / HTTP/1.1\r\n"), framed(""), framed(big_endian(99, 4)),
        framed(big_endian(0x02000000, 4)), framed(big_endian(0x01000003, 4) + "abc"), with_header("{"),
        with_header("[]"), with_header("{}"), with_header(R"({"code":"ten"})"), with_header(R"({"code":1e99})"),
        with_header(R"({"code":10,"extFields":[]})"), with_header(std::string(100'000, '[')),
        with_header(R"({"code":105})" + std::string(300'000, ' '))}) {
    CAPTURE(bytes.substr(0, 40));
    SimRocketMq broken(sim);
    broken.write(bytes);
    CHECK(healthy.send("order").code == kOk);
    CHECK(broken.closed());
  }
}

TEST_CASE("RocketMQ: a request that is unknown or incomplete is refused, and its connection carries on") {
  SimBroker sim;
  SimRocketMq client(sim);
  for (const int code : {50, 51, 600, 600, 200'052}) CHECK(client.call(code, {}).code == kUnsupported);
  CHECK(sim.warnings.size() == 4);
  CHECK_THAT(client.call(34, {}, R"({"consumerDataSet":7})").remark, Mentions("cannot read the heartbeat"));
  CHECK_THAT(client.call(11, {}).remark, Mentions("has no consumerGroup"));
  CHECK_THAT(client.pull(0, {{"queueId", "first"}}).remark, Mentions("'first', which is not a number"));

  client.send_all({"order"});
  client.join();
  const Named all =
      client.send_fields({}, client.pull_fields(0, {{"group", "stock"}, {"groupName", "stock"}, {"key", "k"}}));
  for (const std::string number : {"-9223372036854775808", "-1", "4398046511104", "9223372036854775807"}) {
    for (const char* name :
         {"queueId", "queueOffset", "maxMsgNums", "timestamp", "offset", "commitOffset", "delayLevel"}) {
      Named fields = all;
      fields[name] = number;
      fields.insert({{"timestamp", "0"}, {"offset", "0"}, {"commitOffset", "0"}});
      for (const int code : {11, 12, 14, 15, 29, 30, 33, 36, 208, 222}) client.call(code, fields);
    }
  }
  CHECK(client.pull(client.offset()).bodies() == Strings{"order"});
}

}  // namespace
}  // namespace halfmq::test
