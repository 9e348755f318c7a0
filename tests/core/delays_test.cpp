#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

Outgoing delayed(const std::string& body, Duration delay, const std::string& key = "") {
  return {"orders", body, key, delay};
}

TEST_CASE("a delay in a transaction counts from its commit, and a rollback's never ends") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId kept = producer.prepare_all({delayed("kept", 2s), {"orders", "at once"}});
  const TxnId dropped = producer.prepare_all({delayed("dropped", 2s)});
  broker.pass(5s);
  producer.commit(kept);
  producer.roll_back(dropped);
  broker.restart(EACH_RESTART);

  broker.pass(2s);
  CHECK(broker.visible("orders") == Strings{"at once"});
  broker.pass(1ms);
  CHECK(broker.visible("orders") == Strings{"at once", "kept"});
  broker.restart(Restart::power_loss);
  broker.pass(1h);
  CHECK(broker.visible("orders") == Strings{"at once", "kept"});
}

TEST_CASE("a message is delivered at its time, up to a year ahead") {
  SimBroker broker(SimBroker::retentive());
  SimProducer producer(broker);
  const auto send_at = [&](const std::string& body, broker::Time time, Duration delay = {}) {
    auto request = SimProducer::send_request(producer.next_id(), {delayed(body, delay)});
    request.mutable_send()->mutable_messages(0)->set_deliver_at(broker::unix_ms(time));
    return producer.attempt(request);
  };
  const Duration year = std::chrono::days(366);
  CHECK(send_at("next year", broker.now() + year) == "ok");
  CHECK(send_at("overdue", broker.now() - 1h) == "ok");
  CHECK_THAT(send_at("too far", broker.now() + year + 1ms), Mentions("366 days"));
  CHECK_THAT(send_at("too far", broker::Time::max()), Mentions("366 days"));
  CHECK_THAT(send_at("both", broker.now(), 1s), Mentions("both a delay and a time"));
  CHECK_THAT(producer.attempt(producer.prepare_request(producer.next_id(), {delayed("too far", year + 1ms)})),
             Mentions("366 days"));

  broker.pass(year - 1ms);
  CHECK(broker.visible("orders") == Strings{"overdue"});
  broker.pass(1ms);
  CHECK(broker.visible("orders") == Strings{"overdue", "next year"});
}

TEST_CASE("a delayed message can be cancelled between its commit and its time") {
  SimBroker broker(SimBroker::cramped());
  SimProducer producer(broker);
  SimOperator admin(broker);
  const TxnId txn = producer.prepare_all({delayed("cancelled", 1min), delayed("kept", 1min)});
  CHECK_THAT(admin.cancel({txn, 0}), Mentions("until its transaction has committed"));
  producer.commit(txn);
  broker.restart(Restart::clean);
  admin.reconnect();
  CHECK(admin.cancel({txn, 0}) == "ok");
  CHECK(admin.topic("orders").pending() == 1);
  broker.restart(EACH_RESTART);
  admin.reconnect();

  broker.pass(2min);
  CHECK(broker.visible("orders") == Strings{"kept"});
  CHECK(admin.cancel({txn, 0}) == "ok");
  CHECK(admin.where_is({txn, 0}) == "CANCELLED");
  CHECK_THAT(admin.cancel({txn, 1}), Mentions("already due"));
  CHECK_THAT(admin.cancel({txn, 2}), Mentions("NOT_FOUND"));
}

TEST_CASE("a delayed message holds no key, and takes its place in the line when it is due") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId timer = producer.send_batch({delayed("due", 1s, "17")});
  producer.send("orders", "before", "17");
  const TxnId open = producer.prepare_all({{"orders", "open", "17"}});
  broker.pass(2s);
  producer.send("orders", "after", "17");
  broker.restart(EACH_RESTART);
  producer.reconnect();
  CHECK(broker.visible("orders") == Strings{"before"});
  CHECK_THAT(SimOperator(broker).cancel({timer}), Mentions("already due"));
  producer.commit(open);
  CHECK(broker.visible("orders") == Strings{"before", "open", "due", "after"});
}

TEST_CASE("thousands of timers that end together keep their order, with most of them cancelled or not") {
  SimBroker broker;
  SimProducer producer(broker);
  SimOperator admin(broker);
  Strings expected = numbers(0, 4999);
  std::vector<Outgoing> messages;
  for (const auto& body : expected) messages.push_back(delayed(body, 1s));
  const TxnId txn = producer.send_batch(messages);
  for (const int cancelled = GENERATE(0, 3000); std::ssize(expected) > 5000 - cancelled; expected.pop_back()) {
    admin.cancel({txn, expected.size() - 1});
  }
  broker.pass(2s);
  CHECK(broker.visible("orders") == expected);
}

TEST_CASE("a broker that is stopping leaves the timers that fall due to its next start") {
  SimBroker broker;
  SimProducer(broker).send_batch({delayed("due", 1s)});
  broker.engine().stop();
  broker.settle();
  const auto end = broker.engine().log().synced();
  broker.pass(2s);
  CHECK(broker.engine().log().synced() == end);
  broker.lose_power_and_restart();
  CHECK(broker.visible("orders") == Strings{"due"});
}

TEST_CASE("deleting a topic deletes its delayed and waiting messages") {
  SimBroker broker;
  SimProducer producer(broker);
  SimOperator admin(broker);
  const TxnId timer = producer.send_batch({delayed("delayed", 1s)});
  const TxnId open = producer.prepare_all({{"orders", "open", "17"}});
  producer.send_batch({{"orders", "waiting", "17"}, {"audit", "with it"}});
  REQUIRE(admin.delete_topic("orders") == "ok");
  producer.commit(open);
  broker.pass(2s);
  CHECK(broker.visible("orders") == Strings{"open"});
  CHECK(broker.visible("audit") == Strings{"with it"});
  CHECK(admin.where_is({timer}) == "DELETED");
}

TEST_CASE("past the limit on timers, only delayed messages are refused") {
  SimBroker broker({.core = {.limits = {.timers = 1}}});
  SimProducer producer(broker);
  producer.send_batch({delayed("first", 1s)});
  CHECK_THAT(producer.attempt(SimProducer::send_request(producer.next_id(), {delayed("second", 1s)})),
             Mentions("limit of 1 delayed"));
  producer.send("orders", "plain");
}

}  // namespace
}  // namespace halfmq::test
