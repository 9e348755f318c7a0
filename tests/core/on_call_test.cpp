// What the core tells an operator, and a workflow's pause.
#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace {

wire::Request pause_request(bool paused) {
  wire::Request request = workflow_call::show("w");
  request.mutable_workflow()->set_pause(paused);
  return request;
}

TEST_CASE("a paused workflow gets no command, whatever happens, until it is resumed") {
  const Restart how = EACH_RESTART;
  SimBroker sim(SimBroker::cramped());
  SimInitiator initiator(sim);
  SimParticipant shop(sim, "shop");
  initiator.ask(workflow_call::start("w", Workflow::SAGA, {"shop/a", "shop/b"}, 1h));
  REQUIRE(shop.take() == Strings{"w a ACTING"});
  CHECK(initiator.ask(pause_request(true)).steps(0).is_at_work());

  SECTION("the step that was under way fails, and the deadline passes") {
    shop.report("w a ACTING", wire::Report::FAILED);
    CHECK_FALSE(initiator.ask(workflow_call::show("w")).steps(0).is_at_work());
    sim.pass(50min);
    shop.reconnect();
    sim.pass(20min);
  }
  SECTION("it is aborted while the step is under way") {
    CHECK(initiator.ask(workflow_call::decide("w", false)).steps(0).is_at_work());
    CHECK(shop.take().empty());
    shop.drop();
  }
  CHECK(shop.take().empty());
  sim.restart(how);
  initiator.reconnect();
  shop.reconnect();
  sim.pass(1min);
  CHECK(shop.take().empty());
  CHECK(initiator.states("w") == "ROLLING_BACK UNDOING WAITING");
  initiator.ask(pause_request(false));
  CHECK(shop.drain() == Strings{"w a UNDOING"});
}

TEST_CASE("resuming repeats no command that is under way, and a finished workflow cannot be paused") {
  SimBroker sim;
  SimInitiator initiator(sim);
  SimParticipant shop(sim, "shop");
  initiator.ask(workflow_call::start("w", Workflow::SAGA, {"shop/a"}));
  REQUIRE(shop.take() == Strings{"w a ACTING"});
  initiator.ask(pause_request(true));
  initiator.ask(pause_request(false));
  CHECK(shop.take().empty());
  shop.report("w a ACTING");
  CHECK(initiator.attempt(pause_request(true)) == "CONFLICT: workflow 'w' has finished");
}

TEST_CASE("a dead letter whose message is damaged is listed among the others, without it") {
  SimBroker sim;
  SimOperator admin(sim);
  admin.create_group("stock", 1);
  SimProducer(sim).send_all("orders", {"<1>", "<2>", "<3>"});
  SimConsumer stock(sim);
  for (const std::string& body : stock.take()) stock.fail(body);
  sim.stop_and_restart();
  const std::string segment = sim.disk.segments().at(0);
  sim.disk.flip_bit(segment, sim.disk.contents(segment).find("<2>"));

  admin.reconnect();
  wire::Request request;
  request.mutable_list_dead_letters()->set_group("stock");
  request.mutable_list_dead_letters()->set_with_content(true);
  const auto letters = admin.call(request).dead_letters().items();
  REQUIRE(letters.size() == 3);
  CHECK_FALSE(letters[1].has_content());
  CHECK_FALSE(letters[1].withheld().empty());
  CHECK(body_of(letters[2].content()) == "<3>");
}

TEST_CASE("a waiting message names the transaction that holds it, also from behind others") {
  SimBroker sim;
  SimProducer producer(sim);
  SimOperator admin(sim);
  const auto keyed = [](const std::string& key) {
    return Outgoing{.topic = "orders", .body = key, .ordering_key = key};
  };
  const TxnId holder = producer.prepare_all({keyed("a")});
  const TxnId next = producer.prepare_all({keyed("c")});
  producer.send_batch({keyed("a"), keyed("b")});
  const TxnId last = producer.send_batch({keyed("b"), keyed("c"), keyed("")});
  sim.restart(EACH_RESTART);
  admin.reconnect();
  producer.reconnect();
  CHECK(admin.trace({last, 2}).state() == wire::Trace::WAITING);
  CHECK(TxnId::from(admin.trace({last, 2}).held_by()) == next);
  producer.roll_back(next);
  CHECK(TxnId::from(admin.trace({last, 2}).held_by()) == holder);

  sim.restart(EACH_RESTART);
  admin.reconnect();
  CHECK(admin.trace({next}).topic() == "orders");
}

TEST_CASE("a message in the backlog names the one that it is ordered after, with or without consumers") {
  SimBroker sim;
  SimProducer producer(sim);
  SimOperator admin(sim);
  SimConsumer stock(sim);
  const TxnId first = producer.send("orders", "1", "k");
  const TxnId second = producer.send("orders", "2", "k");
  const auto holder = [&] {
    const wire::Trace::Group group = admin.trace({second}).groups(0);
    return TxnId::from(group.held_by().transaction()) == first ? wire::Trace::Standing_Name(group.holder_standing())
                                                               : "none";
  };
  REQUIRE(stock.take() == Strings{"1"});
  CHECK(holder() == "IN_FLIGHT");
  stock.fail("1");
  stock.leave();
  CHECK(holder() == "RETRYING");
  CHECK_FALSE(admin.trace({first}).groups(0).has_held_by());
}

}  // namespace
}  // namespace halfmq::test
