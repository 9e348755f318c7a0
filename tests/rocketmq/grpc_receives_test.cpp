// What gRPC consumers receive, and what becomes of their leases.
#include <list>

#include "tests/support/sim_grpc.hpp"

namespace halfmq::test {
namespace {

const Wanted kPushed{.invisible = std::nullopt};

struct GrpcBroker {
  [[nodiscard]] std::uint64_t backlog() { return SimOperator(sim).group("stock").subscriptions(0).backlog(); }
  messaging::Message receive_one(const Wanted& wanted = {}) { return client.receive(wanted).messages().at(0); }

  SimBroker sim;
  SimGrpc client{sim};
};

TEST_CASE_METHOD(GrpcBroker, "gRPC: a message is hidden while it is leased, and gone once it is acknowledged") {
  client.send_all({"a", "b"});
  const auto messages = client.receive().messages();
  REQUIRE(messages.size() == 2);
  const auto members = SimOperator(sim).group("stock").members();
  REQUIRE(members.size() == 2);
  CHECK(members[0].holds() == 2);
  CHECK(members[1].name() == "client");
  CHECK(SimGrpc(sim, "other").receive().code() == messaging::MESSAGE_NOT_FOUND);
  CHECK(client.ack(messages[0]) == "OK");
  CHECK(client.ack(messages[0]) == "OK");
  sim.pass(30s);
  CHECK(client.receive().deliveries() == Strings{messages[1].body() + "@2"});

  sim.restart(EACH_RESTART);
  client.reconnect();
  CHECK(client.receive().deliveries() == Strings{messages[1].body() + "@2"});
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a waiting receive gets a message as soon as it is committed") {
  const int stream = client.post_receive({.wait = 20s});
  const std::string transaction = client.half("order");
  sim.pass(1s);
  CHECK(client.answer_to(stream) == nullptr);
  client.end("order", transaction, messaging::EndTransaction::COMMIT);
  CHECK(client.reply(stream).deliveries() == Strings{"order@1"});
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a message that is never acknowledged becomes a dead letter") {
  SimOperator(sim).create_group("stock", 3);
  client.send_all({"order"});
  const bool extends = GENERATE(false, true);
  for (const std::string& attempt : numbers(1, 3)) {
    const GrpcReply reply = client.receive();
    REQUIRE(reply.deliveries() == Strings{"order@" + attempt});
    if (extends) CHECK(client.change(reply.messages().at(0), 10s) == "OK");
    sim.pass(30s);
  }
  CHECK(client.receive().messages().empty());
  CHECK(receive_one({.group = "audit", .topic = "%DLQ%stock"}).system().dead_letter_of().topic() == "orders");
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a changed invisible duration outlasts a restart, and so does the receipt") {
  client.send_all({"order"});
  const messaging::Message message = receive_one();
  CHECK(client.change(message, 1h) == "OK");
  sim.restart(EACH_RESTART);
  client.reconnect();
  sim.pass(59min);
  CHECK(client.receive().messages().empty());

  SECTION("unless it is acknowledged") {
    CHECK(client.ack(message) == "OK");
    sim.pass(1min);
    CHECK(client.receive().messages().empty());
    CHECK(backlog() == 0);
  }
  SECTION("until it ends") {
    sim.pass(1min);
    CHECK(client.receive().deliveries() == Strings{"order@2"});
  }
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: the receipt of an earlier delivery settles nothing") {
  client.send_all({"order"});
  const messaging::Message early = receive_one();
  SECTION("when another consumer has the message") {
    sim.pass(30s);
    CHECK(client.receive().deliveries() == Strings{"order@2"});
  }
  SECTION("after a rewind") {
    CHECK(client.ack(early) == "OK");
    CHECK(SimOperator(sim).rewind("stock", {}, true) == "1");
  }
  SECTION("of a topic that has been made again") {
    CHECK(client.call("NotifyClientTermination", messaging::Done()).outcome() == "OK");
    CHECK(SimOperator(sim).delete_topic("orders") == "ok");
    client.send_all({"another"});
    CHECK(client.receive().deliveries() == Strings{"another@1"});
  }
  CHECK_THAT(client.ack(early), Mentions("INVALID_RECEIPT_HANDLE"));
  CHECK_THAT(client.change(early, 1h), Mentions("INVALID_RECEIPT_HANDLE"));
  CHECK(backlog() == 1);
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: messages that never reached their consumer come again at once, as first attempts") {
  const Wanted wanted{.invisible = std::nullopt, .attempt_id = "same"};
  client.send_all({std::string(wire::kMiB, 'x')});
  SECTION("when it is cut off before the answer is written") {
    client.set_reading(false);
    client.post_receive(wanted);
    sim.settle();
    client.drop();
    client.set_reading(true);
    client.reconnect();
  }
  SECTION("when it repeats its attempt id") { CHECK(client.receive(wanted).messages().size() == 1); }
  CHECK(receive_one(wanted).system().delivery_attempt() == 1);
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a push consumer holds its messages until it leaves") {
  client.send_all({"order"});
  CHECK(client.receive(kPushed).deliveries() == Strings{"order@1"});
  SimGrpc other(sim, "other");
  for (int beat = 0; beat < 60; ++beat) {
    client.call("Heartbeat", messaging::Done());
    REQUIRE(other.receive({.wait = 10s}).messages().empty());
  }
  SECTION("and a crash counts as an attempt") {
    client.drop();
    CHECK(other.receive().deliveries() == Strings{"order@2"});
  }
  SECTION("and a clean exit does not") {
    client.call("NotifyClientTermination", messaging::Done());
    CHECK(other.receive().deliveries() == Strings{"order@1"});
  }
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a push consumer's failures follow its group's back-off") {
  SimOperator(sim).create_group("stock", 2, 1min, 1min);
  client.send_all({"order"});
  CHECK(client.change(receive_one(kPushed), 1s) == "OK");
  sim.pass(20s);
  CHECK(client.receive(kPushed).messages().empty());
  sim.pass(50s);
  CHECK(client.change(receive_one(kPushed), 1s) == "OK");
  CHECK(SimOperator(sim).dead_letters("stock").size() == 1);
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a message group is delivered in order, one message at a time") {
  client.send_all({"a1", "a2", "a3"}, "a");
  client.send_all({"b1"}, "b");
  CHECK_THAT(client.receive().deliveries(), Catch::UnorderedEquals(Strings{"a1@1", "b1@1"}));
  sim.pass(30s);
  for (const messaging::Message& message : client.receive().messages()) CHECK(client.ack(message) == "OK");
  const messaging::Message second = receive_one();
  CHECK(second.body() == "a2");
  CHECK(client.await(client.post_change(second, {}, "stock", "ForwardMessageToDeadLetterQueue")).outcome() == "OK");
  CHECK(client.receive().deliveries() == Strings{"a3@1"});
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: while a group's consumers have different filters, none skips another's message") {
  SimGrpc other(sim, "other");
  const Wanted tagged{.filter = "eur"};
  const Wanted large{.filter = "amount > 5", .is_sql = true};
  CHECK(client.receive(tagged).messages().empty());
  CHECK(other.receive(large).messages().empty());
  SimProducer(sim).send_batch({{.topic = "orders", .body = "large", .properties = {{"amount", "9"}}},
                               {.topic = "orders", .body = "neither"},
                               {.topic = "orders", .body = "tagged", .tag = "eur"}});
  CHECK(client.receive(tagged).deliveries() == Strings{"tagged@1"});
  CHECK(other.receive(large).deliveries() == Strings{"large@1"});
  CHECK_THAT(other.receive({.filter = "amount >", .is_sql = true}).outcome(), Mentions("SQL92"));
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a consumer whose connection breaks keeps its filter while it may return") {
  SimGrpc other(sim, "other");
  CHECK(client.receive({.filter = "eur"}).messages().empty());
  CHECK(other.receive({.filter = "usd"}).messages().empty());
  other.drop();
  SimProducer(sim).send_batch({{.topic = "orders", .body = "dollars", .tag = "usd"}});
  const bool returns = GENERATE(true, false);
  for (int poll = 0; poll < (returns ? 3 : 5); ++poll)
    CHECK(client.receive({.wait = 10s, .filter = "eur"}).messages().empty());
  CHECK(backlog() == (returns ? 1 : 0));
  other.reconnect();
  CHECK(other.receive({.filter = "usd"}).messages().size() == (returns ? 1 : 0));
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a group's filters, and a receive's size, have limits") {
  std::list<SimGrpc> consumers;
  for (const std::string& tag : numbers(1, 32))
    CHECK(consumers.emplace_back(sim, tag).receive({.wait = 0s, .filter = tag}).code() == messaging::MESSAGE_NOT_FOUND);
  CHECK_THAT(client.receive({.filter = "33"}).outcome(), Mentions("at most 32 different filters"));
  CHECK(client.receive({.filter = "32"}).code() == messaging::MESSAGE_NOT_FOUND);
  CHECK_THAT(client.receive({.attempt_id = std::string(9000, 'x')}).outcome(), Mentions("the limit is 8192"));
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a group leaves its topic only once its last consumer's leases have ended") {
  client.send_all({"order"});
  CHECK(client.receive().messages().size() == 1);
  SimOperator admin(sim);
  wire::Request leave;
  leave.mutable_leave_topic()->set_group("stock");
  leave.mutable_leave_topic()->set_topic("orders");
  client.post("NotifyClientTermination", messaging::Done());
  CHECK_THAT(admin.attempt(leave), Mentions("has consumers"));
  CHECK(admin.attempt(leave) == "ok");
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a group moves between protocols with its progress, and never has two at once") {
  client.send_all({"done", "left"}, "key");
  {
    SimConsumer native(sim);
    CHECK(native.ack(native.take()).empty());
    CHECK_THAT(client.receive().outcome(), Mentions("stock"));
    CHECK_THAT(sim.log_text(), Mentions("is not served"));
    native.leave();
  }
  CHECK(client.receive().deliveries() == Strings{"left@1"});
  CHECK_THAT(SimOperator(sim).attempt(SimConsumer::subscribe_request({})), Mentions("gRPC"));
  SimRocketMq puller(sim);
  puller.join();
  CHECK(puller.pull(0).bodies().empty());
}

TEST_CASE_METHOD(GrpcBroker, "gRPC: a damaged message is withheld, and stays unsettled") {
  client.send_all({"<first>", "second"});
  sim.stop_and_restart();
  const std::string segment = sim.disk.segments().at(0);
  sim.disk.flip_bit(segment, sim.disk.contents(segment).find("<first>"));
  client.reconnect();
  CHECK(client.ack(receive_one()) == "OK");
  CHECK(client.receive().messages().empty());
  CHECK(backlog() == 1);
}

TEST_CASE("gRPC: consumers that stop reading stay within the budget, and lose nothing") {
  constexpr std::size_t kBody = 3 * wire::kMiB;
  SimBroker sim({.buffer_bytes = 32 * wire::kMiB});
  SimProducer producer(sim);
  for (const std::string& number : numbers(10, 29)) producer.send("orders", number + std::string(kBody, 'x'));
  std::list<SimGrpc> consumers;
  for (const std::string& name : numbers(1, 10)) {
    SimGrpc& consumer = consumers.emplace_back(sim, name);
    for (int call = 0; call < 4; ++call) consumer.post_receive();
    consumer.set_reading(false);
  }
  sim.settle();
  CHECK(sim.engine().budget().output.used() > kBody);
  CHECK(sim.engine().budget().output.used() < 32 * wire::kMiB);

  consumers.clear();
  SimGrpc survivor(sim);
  sim.pass(30s);
  for (int count = 0; count < 20; ++count) CHECK(survivor.ack(survivor.receive().messages().at(0)) == "OK");
  CHECK(sim.engine().budget().output.used() < wire::kMiB);
}

}  // namespace
}  // namespace halfmq::test
