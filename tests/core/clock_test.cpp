// The wall clock is set while the broker runs.
#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("retries, checks, delays and timeouts go by elapsed time, whatever the wall clock does") {
  SimBroker sim(SimBroker::cramped());
  const Duration step = GENERATE(1, -1) * 8h;
  SimOperator(sim).create_group("stock", 5, 10s);
  SimProducer producer(sim);
  SimConsumer consumer(sim);
  SimInitiator initiator(sim);
  const auto begin = [&](const std::string& name) {
    producer.send("orders", name);
    consumer.take();
    consumer.fail(name);
    producer.send_batch({{.topic = "orders", .body = "delayed " + name, .delay = 10s}});
    producer.prepare("others", name);
    initiator.ask(workflow_call::start(name, Workflow::TCC, {}, 10s));
  };
  begin("before");
  sim.step_clock(step);
  begin("during");
  CHECK(initiator.ask(workflow_call::show("before")).deadline() == broker::unix_ms(sim.now() + 10s));
  if (GENERATE(true, false)) sim.step_clock(-step);
  sim.pass(5s);
  CHECK(producer.take_checks().empty());
  if (GENERATE(true, false)) {
    sim.restart(EACH_RESTART);
    producer.reconnect();
    initiator.reconnect();
    consumer.reconnect();
    consumer.subscribe();
  }

  sim.pass(4s);
  CHECK(consumer.take().empty());
  CHECK(initiator.states("before") + initiator.states("during") == "RUNNINGRUNNING");
  sim.pass(2100ms);
  CHECK(consumer.take().size() == 4);
  CHECK(producer.take_checks().size() == 2);
  CHECK(initiator.states("before") + initiator.states("during") == "ROLLED_BACKROLLED_BACK");
}

TEST_CASE("a step of the wall clock ends no lease and makes nothing stuck, but brings a named time nearer") {
  SimBroker sim;
  SimProducer producer(sim);
  SimConsumer consumer(sim, {.lease = 30s});
  const SimParticipant participant(sim, "shop", 30s);
  const TxnId open = producer.prepare("orders", "open");
  wire::Request timed = SimProducer::send_request(producer.next_id(), {{"orders", "at noon"}});
  timed.mutable_send()->mutable_messages(0)->set_deliver_at(broker::unix_ms(sim.now() + 1h));
  REQUIRE(producer.attempt(timed) == "ok");

  sim.step_clock(1h);
  sim.settle();
  CHECK((consumer.goodbye + participant.goodbye).empty());
  CHECK_FALSE(SimOperator(sim).transaction(open).stuck());
  CHECK(consumer.take() == Strings{"at noon"});
}

TEST_CASE("a rewind finds messages that were stored while the wall clock was wrong") {
  SimBroker sim;
  const Duration step = GENERATE(1, -1) * 8h;
  SimOperator(sim).create_topic("orders", 1);
  SimProducer producer(sim);
  producer.send("orders", "too old");
  sim.pass(1min);
  const broker::Time from = sim.now();
  sim.pass(1min);
  sim.step_clock(step);
  producer.send_all("orders", {"wrong", "wrong too"});
  sim.pass(1min);
  sim.step_clock(-step);
  const broker::Time later = sim.now();
  producer.send("orders", "right");
  SimConsumer(sim).drain();

  SimOperator admin(sim);
  CHECK(admin.rewind("stock", later) == "1");
  CHECK(admin.rewind("stock", from) == "2");
}

}  // namespace
}  // namespace halfmq::test
