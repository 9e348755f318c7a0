#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

constexpr broker::Time kBeginning{};
constexpr broker::Time kEnd = broker::Time::max();

Outgoing tagged(const std::string& tag) { return {.topic = "orders", .body = tag, .ordering_key = "17", .tag = tag}; }

TEST_CASE("a group gets only the tags of its filter, and its members cannot disagree on that") {
  SimBroker broker;
  SimOperator admin(broker);
  const TxnId txn = SimProducer(broker).send_batch(
      {tagged("placed"), tagged("paid"), tagged("Paid"), tagged(""), tagged("refunded")});
  SimConsumer consumer(broker, {.tags = {"refunded", "paid"}});
  CHECK(consumer.drain() == Strings{"paid", "refunded"});
  CHECK(admin.group("stock").subscriptions(0).backlog() == 0);
  CHECK(admin.where_is({txn, 0}) == "VISIBLE stock:FILTERED");

  const auto join = [&](const Strings& tags) {
    return SimOperator(broker).attempt(SimConsumer::subscribe_request({.tags = tags}));
  };
  CHECK(join({"paid", "refunded", "paid"}) == "ok");
  CHECK_THAT(join({}), Mentions("another filter (paid, refunded)"));
  CHECK_THAT(join({"paid || refunded"}), Mentions("list the tags one by one"));
  CHECK_THAT(join({"*"}), Mentions("list the tags one by one"));

  broker.restart(EACH_RESTART);
  admin.reconnect();
  CHECK_THAT(join({"placed"}), Mentions("halfmq group filter"));
  REQUIRE(admin.set_filter("stock", "orders", {}) == "ok");
  CHECK(join({}) == "ok");
  CHECK_THAT(join({"paid", "refunded"}), Mentions("another filter (all tags)"));
  CHECK(admin.where_is({txn, 0}) == "VISIBLE stock:SETTLED");
}

TEST_CASE("a consumer's topics take turns at its credit") {
  SimBroker broker;
  SimProducer producer(broker);
  producer.send_all("orders", {"o1", "o2", "o3"});
  producer.send_all("refunds", {"r1", "r2"});
  SimConsumer consumer(broker, {.credit = GENERATE(1U, 100U), .more_topics = {"refunds"}});
  CHECK(consumer.drain() == Strings{"o1", "r1", "o2", "r2", "o3"});
  producer.send("refunds", "r3");
  consumer.take();
  CHECK(consumer.last_delivery_of("r3").source() == 1);
  CHECK_THAT(SimOperator(broker).attempt(SimConsumer::subscribe_request({.more_topics = {"orders"}})),
             Mentions("named twice"));
}

TEST_CASE("each broadcast consumer gets every message, across a restart, and is forgotten when it has gone") {
  SimBroker broker;
  SimConsumer first(broker, {.broadcast = true});
  SimConsumer second(broker, {.broadcast = true});
  SimProducer(broker).send_all("orders", {"1", "2"});
  CHECK(first.drain() == Strings{"1", "2"});
  CHECK(second.take() == Strings{"1", "2"});
  second.ack({"1"});

  broker.restart(EACH_RESTART);
  const auto& groups = [&] { return broker.engine().core().admin().health.list_groups("").items_size(); };
  second.reconnect();
  second.subscribe();
  CHECK(second.drain() == Strings{"2"});
  SimOperator(broker).update_group("stock", [](auto& settings) { settings.set_paused(true); });
  SimProducer(broker).send("orders", "3");
  CHECK(second.take().empty());

  CHECK(groups() == 3);
  second.leave();
  CHECK(groups() == 2);
  broker.pass(broker::Broadcasts::kGrace);
  CHECK(groups() == 1);
}

TEST_CASE("a broadcast consumer leaves neither a group nor dead letters behind") {
  SimBroker broker;
  SimOperator admin(broker);
  admin.create_group("stock", 1);
  SimProducer(broker).send("orders", "paid");
  const Strings topics = admin.topics();
  SimConsumer consumer(broker, {.broadcast = true});
  consumer.fail(consumer.take().at(0));
  REQUIRE(admin.topics() != topics);
  consumer.leave();
  CHECK(admin.topics() == topics);
}

TEST_CASE("a skip in one topic leaves the work in another alone") {
  SimBroker broker;
  SimProducer(broker).send_batch({{"orders", "skipped"}, {"refunds", "at work"}});
  SimConsumer(broker).leave();
  SimConsumer consumer(broker, {.topic = "refunds"});
  consumer.take();
  wire::Request skip;
  skip.mutable_seek()->set_group("stock");
  skip.mutable_seek()->set_topic("orders");
  skip.mutable_seek()->set_time(broker::unix_ms(kEnd));
  CHECK(SimOperator(broker).call(skip).moved().messages() == 1);
  CHECK(consumer.ack({"at work"}).empty());
}

TEST_CASE("a new group starts at the oldest, the newest or a time, and an old one where it stopped") {
  SimBroker broker(SimBroker::cramped());
  SimOperator(broker).create_topic("orders", 40);  // More pages than the cache holds.
  SimProducer producer(broker);
  producer.send_batch(std::vector<Outgoing>(6000, {"orders", "early"}));
  broker.pass(1ms);
  const broker::Time middle = broker.now();
  producer.send_all("orders", {"1", "2"});
  broker.restart(Restart::clean);

  CHECK(SimConsumer(broker, {.group = "timed", .start = middle}).drain() == Strings{"1", "2"});
  CHECK(SimConsumer(broker, {.group = "new", .start = kEnd}).drain().empty());
  SimProducer(broker).send("orders", "3");
  CHECK(SimConsumer(broker, {.group = "new", .start = kEnd}).drain() == Strings{"3"});
}

TEST_CASE("a paused group gets nothing until it is resumed, even after a restart") {
  SimBroker broker;
  SimConsumer consumer(broker);
  const auto set_paused = [&](bool paused) {
    SimOperator(broker).update_group("stock", [&](auto& settings) { settings.set_paused(paused); });
  };
  SimProducer(broker).send("orders", "held");
  consumer.take();
  set_paused(true);
  set_paused(false);
  set_paused(true);
  SimProducer(broker).send("orders", "later");
  CHECK(consumer.ack({"held"}).empty());
  CHECK(consumer.take().empty());

  broker.restart(EACH_RESTART);
  consumer.reconnect();
  consumer.subscribe();
  CHECK(consumer.take().empty());
  set_paused(false);
  CHECK(consumer.take() == Strings{"later"});
}

TEST_CASE("a group skips and rewinds while it has consumers, whose earlier acknowledgements then count for nothing") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId first = producer.send("orders", "1");
  broker.pass(1s);
  const broker::Time middle = broker.now();
  producer.send_all("orders", {"2", "3"});
  SimConsumer consumer(broker);
  consumer.take();
  consumer.ack({"2"});

  CHECK(SimOperator(broker).skip("stock", middle) == "1");
  CHECK(SimOperator(broker).rewind("stock", middle) == "1");
  CHECK_THAT(consumer.goodbye, Mentions("has been moved"));
  broker.restart(EACH_RESTART);
  consumer.reconnect();
  CHECK(consumer.ack({"3"}) == Strings{"3"});
  consumer.subscribe();
  CHECK(consumer.drain() == Strings{"2", "3"});
  CHECK(SimOperator(broker).where_is({first}) == "VISIBLE stock:SKIPPED");
  CHECK(SimOperator(broker).rewind("stock", kBeginning) == "3");
  CHECK(SimOperator(broker).skip("stock", kEnd) == "3");
}

TEST_CASE("a rewind past the dedup window needs force") {
  SimBroker broker(SimBroker::retentive());
  const Duration declared = GENERATE(Duration(0), Duration(1h));
  SimProducer(broker).send("orders", "old");
  SimConsumer(broker, {.dedup_window = declared}).drain();
  broker.pass(declared > 0s ? declared : Duration(std::chrono::days(7)));
  SimProducer(broker).send("orders", "recent");
  SimConsumer(broker).drain();

  SimOperator admin(broker);
  CHECK_THAT(admin.rewind("stock", kBeginning), Mentions("past the dedup window"));
  CHECK(admin.rewind("stock", broker.now() - 1min) == "1");
  CHECK(admin.rewind("stock", kBeginning, true) == "1");
}

TEST_CASE("a group's new retry policy applies from the next failure, and keeps what it does not name") {
  SimBroker broker;
  SimOperator admin(broker);
  admin.create_group("stock", 5);
  SimProducer(broker).send("orders", "paid");
  SimConsumer consumer(broker);
  consumer.take();
  REQUIRE(admin.update_group("stock", [](auto& settings) { settings.mutable_retry()->set_first_delay_ms(30); }) ==
          "ok");
  CHECK(admin.group("stock").settings().retry().max_attempts() == 5);
  consumer.fail("paid");
  broker.pass(30ms);
  CHECK(consumer.take() == Strings{"paid"});
}

}  // namespace
}  // namespace halfmq::test
