#include "broker/repair/repair.hpp"

#include <set>

#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace {

// A stopped broker with a message in each state, each with a body that says which.
struct Stopped {
  Stopped() {
    SimOperator(sim).create_group("stock", 1);
    SimProducer producer(sim);
    SimConsumer consumer(sim);
    producer.send_all("orders", {"<dead>", "<read>"});
    consumer.take();
    consumer.fail("<dead>");
    consumer.ack({"<read>"});
    consumer.leave();
    open = producer.prepare_all({{"orders", "<open>", "key"}});
    producer.send_batch({{"orders", "<waiting>", "key"}, {"orders", "<waiting too>", "key"}});
    producer.send_batch({{.topic = "orders", .body = "<timer>", .delay = 1h}});
    producer.send_batch({{"orders", "<unread>"}, {"orders", "<unread too>"}});
    for (int count = 0; count < 4; ++count) producer.send("noise", std::string(1500, 'x'));
    sim.stop_and_restart();
  }

  void damage(const std::string& text) {
    for (const std::string& name : sim.disk.segments()) {
      if (const auto at = sim.disk.contents(name).find(text); at != std::string::npos) sim.disk.flip_bit(name, at);
    }
  }

  // Repairs it, and starts the broker on the new log.
  Strings repair() {
    const broker::Findings findings = broker::verify({sim.disk, sim.disk});
    REQUIRE_FALSE(findings.survey.damage.empty());
    SimDisk target;
    const broker::Repaired repaired = broker::repair({sim.disk, sim.disk}, findings, target, sim.engine().host());
    target.lose_power();
    REQUIRE(broker::verify({target, target}).survey.damage.empty());
    sim.disk.take_over(target);
    sim.kill_and_restart();
    return repaired.losses;
  }

  // All that the group gets from now on.
  std::set<std::string> rest() {
    SimOperator admin(sim);
    admin.attempt(verdict(open, wire::COMMITTED));
    admin.redrive("stock");
    sim.pass(61min);
    const Strings bodies = SimConsumer(sim).drain();
    return {bodies.begin(), bodies.end()};
  }

  SimBroker sim{SimBroker::cramped()};
  TxnId open;
  std::set<std::string> expected{"<dead>",  "<open>",   "<waiting>",   "<waiting too>",
                                 "<timer>", "<unread>", "<unread too>"};
};

TEST_CASE("a repair keeps an open transaction's cancellation") {
  Stopped test;
  SimProducer producer(test.sim);
  const broker::MessageId timer{producer.send_batch({{.topic = "orders", .body = "<cancelled>", .delay = 1min}})};
  const TxnId id = producer.next_id();
  wire::Request request = producer.prepare_request(id, {});
  timer.copy_to(*request.mutable_prepare()->add_cancels());
  REQUIRE(producer.attempt(request) == "ok");
  test.sim.stop_and_restart();
  test.damage("<read>");
  test.repair();

  test.sim.pass(2min);
  CHECK(SimProducer(test.sim).commit(id) == "ok");
  CHECK(test.rest() == test.expected);
}

TEST_CASE("a repair keeps open and finished workflows, even if their own records are damaged") {
  Stopped test;
  SimInitiator initiator(test.sim);
  initiator.ask(workflow_call::start("finished", Workflow::SAGA, {"shop/a"}));
  SimParticipant(test.sim, "shop").drain();
  initiator.ask(workflow_call::start("open", Workflow::TCC, {}, 1h));
  initiator.ask(workflow_call::publish("open", "mail", {"mail", "thanks"}));
  test.sim.stop_and_restart();
  test.damage("input of open");
  test.repair();

  initiator.reconnect();
  CHECK(initiator.states("finished") == "COMMITTED DONE");
  CHECK(states_of(initiator.ask(workflow_call::decide("open", true))) == "COMMITTED CONFIRMED");
  CHECK(test.sim.visible("mail") == Strings{"thanks"});
}

TEST_CASE("verify passes an intact log, also with a torn tail") {
  Stopped test;
  SimDisk& disk = test.sim.disk;
  CHECK_FALSE(broker::verify({disk, disk}).survey.has_torn_tail);
  const std::string last = disk.segments().back();
  disk.overwrite(last, disk.contents(last) + "unfinished");
  const auto survey = broker::verify({disk, disk}).survey;
  CHECK(survey.has_torn_tail);
  CHECK(survey.damage.empty());
}

TEST_CASE("with a checkpoint, repair loses only the message that was hit, and names it") {
  const auto [body, said] = GENERATE(table<std::string, std::string>({{"<unread>", "not read by stock"},
                                                                      {"<read>", "of topic orders, queue 1, offset 0"},
                                                                      {"<open>", "undecided transaction"},
                                                                      {"<waiting>", "waiting, for topic orders"},
                                                                      {"<timer>", "delayed or waiting"},
                                                                      {"<dead>", "of topic orders"}}));
  Stopped test;
  test.damage(body);
  const Strings losses = test.repair();
  CHECK(losses.size() == (body == "<dead>" ? 2 : 1));
  CHECK_THAT(losses.at(0), Mentions(said));
  test.expected.erase(body);
  CHECK(test.rest() == test.expected);
  CHECK(SimOperator(test.sim).topic("orders").pending() == 0);
}

TEST_CASE("the address of a lost message that was acknowledged or sent back is not given to a new one") {
  Stopped test;
  SimBroker& sim = test.sim;
  SimOperator(sim).create_topic("last", 1);
  SimConsumer consumer(sim, {.topic = "last"});
  SimProducer(sim).send("last", "<last>");
  consumer.take();
  GENERATE(true, false) ? void(consumer.ack({"<last>"})) : void(consumer.fail("<last>"));
  sim.stop_and_restart();
  test.damage("<last>");
  sim.disk.clear();
  CHECK_THAT(test.repair().at(1), Mentions("of topic last"));
  SimProducer(sim).send("last", "new");
  CHECK(SimConsumer(sim, {.topic = "last"}).drain() == Strings{"new"});
}

TEST_CASE("with a checkpoint, damage that hits no message loses nothing") {
  Stopped test;
  test.damage(GENERATE("HalfMQlg", "%DLQ%stock"));
  CHECK(test.repair().empty());
  CHECK(test.rest() == test.expected);
}

TEST_CASE(
    "whichever byte or file is damaged, with or without the index, repair leaves a broker that serves, and reports any "
    "loss",
    "[long]") {
  const bool has_index = GENERATE(true, false);
  Stopped sample;
  SimDisk& layout = sample.sim.disk;
  for (const std::string& name : layout.segments()) {
    const std::size_t size = layout.contents(name).find_last_not_of('\0');
    // The last step stands for the whole file.
    for (std::size_t at = 0; at < size + 61; at += 61) {
      CAPTURE(name, at);
      Stopped test;
      at < size ? test.sim.disk.flip_bit(name, at) : test.sim.disk.lose(name);
      if (!has_index) test.sim.disk.clear();
      // At the very end, only the index can tell damage from a write that never finished.
      if (broker::verify({test.sim.disk, test.sim.disk}).survey.damage.empty()) {
        CHECK((!has_index && name == layout.segments().back()));
        continue;
      }
      const Strings losses = test.repair();
      std::set<std::string> rest = test.rest();
      if (!has_index) rest.erase("<read>");  // Its acknowledgement may be what was lost.
      CHECK(std::ranges::includes(test.expected, rest));
      CHECK((rest == test.expected || !losses.empty()));
      CHECK(SimProducer(test.sim).attempt(SimConsumer::subscribe_request({.group = "new"})) == "ok");
    }
  }
}

}  // namespace
}  // namespace halfmq::test
