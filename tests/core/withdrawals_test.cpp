// Transactions that cancel delayed messages.
#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

Outgoing timer(const std::string& body, Duration delay = 1min) { return {"orders", body, "", delay}; }

wire::Request cancelling(SimProducer& producer, TxnId id, const std::vector<broker::MessageId>& timers,
                         const std::vector<Outgoing>& messages = {}) {
  wire::Request request = producer.prepare_request(id, messages);
  for (const broker::MessageId& one : timers) one.copy_to(*request.mutable_prepare()->add_cancels());
  return request;
}

TxnId prepare_cancelling(SimProducer& producer, const std::vector<broker::MessageId>& timers,
                         const std::vector<Outgoing>& messages = {}) {
  const TxnId id = producer.next_id();
  REQUIRE(producer.attempt(cancelling(producer, id, timers, messages)) == "ok");
  return id;
}

TEST_CASE("a timer waits for the verdict of a transaction that cancels it, through restarts") {
  SimBroker broker(SimBroker::cramped());
  SimProducer producer(broker);
  const TxnId timers = producer.send_batch({timer("cancelled"), timer("spared"), timer("other")});
  const TxnId kept = prepare_cancelling(producer, {{timers, 0}}, {{"audit", "paid"}});
  const TxnId dropped = prepare_cancelling(producer, {{timers, 1}});
  const Restart how = EACH_RESTART;
  broker.restart(how);
  broker.pass(2min);
  CHECK(broker.visible("orders") == Strings{"other"});

  producer.reconnect();
  CHECK(producer.commit(kept) == "ok");
  CHECK(producer.roll_back(dropped) == "ok");
  broker.restart(how);
  broker.pass(1h);
  CHECK(broker.visible("orders") == Strings{"other", "spared"});
  CHECK(broker.visible("audit") == Strings{"paid"});
  SimOperator admin(broker);
  CHECK(admin.where_is({timers, 0}) == "CANCELLED");
  CHECK(admin.transaction(kept).messages() == 1);
  CHECK(admin.topic("orders").pending() == 0);
}

TEST_CASE("a transaction can cancel its own timer, and cancelling what is unknown or due changes nothing") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId first = producer.next_id();
  const broker::MessageId unknown{producer.next_id()};
  REQUIRE(producer.attempt(cancelling(producer, first, {unknown, {first, 1}, {first, 1}, {first, 2}, {first, 9}},
                                      {timer("kept"), timer("cancelled"), {"orders", "at once"}})) == "ok");
  CHECK(producer.commit(first) == "ok");
  broker.pass(2min);
  CHECK(producer.commit(prepare_cancelling(producer, {{first, 0}, {first, 1}})) == "ok");
  broker.restart(EACH_RESTART);
  CHECK(broker.visible("orders") == Strings{"at once", "kept"});
}

TEST_CASE("cancelling too early and too late are different refusals") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId open = producer.prepare_all({timer("early")});
  CHECK_THAT(SimOperator(broker).cancel({open}), Mentions("NOT_COMMITTED"));
  CHECK_THAT(producer.attempt(cancelling(producer, producer.next_id(), {{open}})), Mentions("NOT_COMMITTED"));
  producer.commit(open);
  broker.pass(2min);
  CHECK_THAT(SimOperator(broker).cancel({open}), Mentions("CONFLICT"));
}

TEST_CASE("two transactions and an operator can cancel one timer") {
  SimBroker broker;
  SimProducer producer(broker);
  const TxnId id = producer.send_batch({timer("cancelled")});
  const TxnId one = prepare_cancelling(producer, {{id}});
  const TxnId other = prepare_cancelling(producer, {{id}});
  broker.pass(2min);
  CHECK(producer.roll_back(one) == "ok");
  if (GENERATE(false, true)) CHECK(SimOperator(broker).cancel({id}) == "ok");
  CHECK(producer.commit(other) == "ok");
  broker.restart(EACH_RESTART);
  broker.pass(1h);
  CHECK(broker.visible("orders").empty());
}

TEST_CASE("a transaction cancels up to 1,000 timers, even if their pages do not fit into the cache together") {
  SimBroker broker(SimBroker::cramped());
  SimProducer producer(broker);
  std::vector<broker::MessageId> timers;
  while (timers.size() < wire::kMaxCancels) timers.push_back({SimProducer(broker).send_batch({timer("cancelled")})});
  broker.restart(Restart::clean);
  producer.reconnect();
  CHECK(producer.commit(prepare_cancelling(producer, timers)) == "ok");
  timers.push_back(timers.front());
  CHECK_THAT(producer.attempt(cancelling(producer, producer.next_id(), timers)), Mentions("TOO_LARGE"));
  broker.pass(1h);
  CHECK(broker.visible("orders").empty());
}

TEST_CASE("a cancellation and its timer outlast their segments") {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.retention = {.messages = 1min, .outcomes = 5min};
  SimBroker broker(options);
  SimConsumer(broker).leave();
  SimProducer producer(broker);
  const TxnId timers = producer.send_batch({timer("cancelled"), timer("spared")});
  const TxnId kept = prepare_cancelling(producer, {{timers, 0}}, {{"orders", "paid"}});
  const TxnId dropped = prepare_cancelling(producer, {{timers, 1}});
  for (int round = 0; round < 150; ++round, broker.pass(10s)) SimProducer(broker).send("noise", std::string(1500, 'x'));
  REQUIRE(broker.disk.used_bytes() < 50'000);
  broker.restart(EACH_RESTART);
  producer.reconnect();
  CHECK(producer.commit(kept) == "ok");
  CHECK(producer.roll_back(dropped) == "ok");
  CHECK(SimConsumer(broker).drain() == Strings{"paid", "spared"});
}

}  // namespace
}  // namespace halfmq::test
