// What gRPC producers send, and what any gRPC client can get wrong.
#include <openssl/hmac.h>

#include <boost/algorithm/hex.hpp>

#include "broker/protocols/native/rights.hpp"
#include "tests/support/sim_grpc.hpp"

namespace halfmq::test {
namespace {

using messaging::EndTransaction;

struct GrpcProducer {
  // Lets time pass until the broker checks back, and returns the transaction id in the check.
  std::string await_check() {
    for (int second = 0; second < 100; ++second) {
      sim.pass(1s);
      if (const auto checks = client.take_checks(); !checks.empty()) return checks.front().transaction_id();
    }
    return "no check";
  }

  SimBroker sim;
  SimGrpc client{sim};
};

TEST_CASE_METHOD(GrpcProducer, "gRPC: a half message that is sent again is stored once") {
  const messaging::Message half = client.message("order", messaging::TRANSACTION);
  const std::string first = client.send(half).receipt().transaction_id();
  sim.restart(EACH_RESTART);
  client.reconnect();
  CHECK(client.send(half).receipt().transaction_id() == first);
  CHECK(sim.visible("orders").empty());
  CHECK(client.end("order", first, EndTransaction::COMMIT) == "OK");
  CHECK(client.end("order", first, EndTransaction::COMMIT) == "OK");
  CHECK(sim.visible("orders") == Strings{"order"});
  CHECK(SimOperator(sim).open_transactions().empty());
}

TEST_CASE_METHOD(GrpcProducer, "gRPC: a half message that is sent again after a check has committed it comes once") {
  client.take_part_in_checks();
  const messaging::Message half = client.message("order", messaging::TRANSACTION);
  client.send(half);
  CHECK(client.end("order", await_check(), EndTransaction::COMMIT) == "OK");
  SECTION("at once") {}
  SECTION("after a restart") {
    sim.restart(EACH_RESTART);
    client.reconnect();
  }
  CHECK(client.end("order", client.send(half).receipt().transaction_id(), EndTransaction::COMMIT) == "OK");
  CHECK(sim.visible("orders") == Strings{"order"});

  messaging::Message changed = half;
  changed.set_body("changed");
  CHECK(client.end("order", client.send(changed).receipt().transaction_id(), EndTransaction::COMMIT) == "OK");
  CHECK(sim.visible("orders").size() == 2);
}

TEST_CASE_METHOD(GrpcProducer, "gRPC: a verdict needs the id of the transaction's own message") {
  const std::string transaction = client.half("order");
  CHECK(client.end("another", transaction, EndTransaction::COMMIT) != "OK");
  CHECK(client.end("order", "junk", EndTransaction::COMMIT) != "OK");
  const TxnId native = SimProducer(sim).prepare("orders", "native");
  CHECK(client.end("native", native.text(), EndTransaction::COMMIT) != "OK");
  CHECK(SimOperator(sim).open_transactions().size() == 2);
}

TEST_CASE_METHOD(GrpcProducer, "gRPC: the producer's commit overrides a checker's rollback, but not its own") {
  client.take_part_in_checks();
  const std::string transaction = client.half("order");
  const bool is_guess = GENERATE(true, false);
  CHECK(client.end("order", is_guess ? await_check() : transaction, EndTransaction::ROLLBACK) == "OK");
  CHECK((client.end("order", transaction, EndTransaction::COMMIT) == "OK") == is_guess);
  CHECK(sim.visible("orders").size() == (is_guess ? 1 : 0));
}

TEST_CASE_METHOD(GrpcProducer, "gRPC: another producer of the topic is asked after the first has died") {
  SimGrpc(sim, "first").half("order");
  client.take_part_in_checks();
  CHECK(client.end("order", await_check(), EndTransaction::COMMIT) == "OK");
  CHECK(sim.visible("orders") == Strings{"order"});
}

TEST_CASE_METHOD(GrpcProducer, "gRPC: a delayed message can be recalled until it is due") {
  const auto send_delayed = [&](const std::string& body) {
    messaging::Message message = client.message(body, messaging::DELAY);
    message.mutable_system()->mutable_delivery_timestamp()->set_seconds(broker::unix_ms(sim.now()) / 1000 + 60);
    messaging::RecallMessage request;
    *request.mutable_topic() = message.topic();
    request.set_recall_handle(client.send(message).receipt().recall_handle());
    return request;
  };
  const std::array recalls{send_delayed("recalled"), send_delayed("due")};
  sim.restart(EACH_RESTART);
  client.reconnect();
  CHECK(client.call("RecallMessage", recalls[0]).outcome() == "OK");
  sim.pass(1min);
  CHECK(client.call("RecallMessage", recalls[1]).outcome() != "OK");
  CHECK(sim.visible("orders") == Strings{"due"});
}

TEST_CASE_METHOD(GrpcProducer, "gRPC: a send that can never succeed names its cause, and stores nothing") {
  using Change = std::function<void(messaging::Message&)>;
  const auto [change, cause] = GENERATE(table<Change, std::string>({
      {[](auto& message) { message.mutable_topic()->set_name("a/b"); }, "may hold only"},
      {[](auto& message) { message.mutable_system()->clear_message_id(); }, "has no id"},
      {[](auto& message) { message.mutable_system()->set_priority(1); }, "priorities"},
      {[](auto& message) { message.mutable_system()->set_body_encoding(messaging::Message::GZIP); }, "corrupt"},
      {[](auto& message) { message.add_properties()->set_name("TRAN_MSG"); }, "RocketMQ's own"},
      {[](auto& message) { message.mutable_body()->resize(wire::kMaxBodyBytes + 1); }, "the limit is 4194304"},
      {[](auto& message) { message.mutable_body()->resize(40 * wire::kMiB); }, "MESSAGE_BODY_TOO_LARGE"},
  }));
  messaging::Message message = client.message("wrong");
  change(message);
  CHECK_THAT(client.send(message).outcome(), Mentions(cause));
  client.send_all({"right"});
  CHECK(sim.visible("orders") == Strings{"right"});
  CHECK(sim.engine().budget().input.used() < wire::kMiB);
}

TEST_CASE_METHOD(GrpcProducer, "gRPC: a malformed call ends only its own stream") {
  const int waiting = client.post_receive({.wait = 20s});
  const auto [method, frames] = GENERATE(table<std::string, std::string>({
      {"SendMessage", ""},
      {"SendMessage", big_endian(2, 5) + "\xff\xff"},
      {"SendMessage", big_endian(9, 5) + "cut"},
      {"SendMessage", "\1" + big_endian(0, 4)},
      {"PullMessage", big_endian(0, 5)},
  }));
  CHECK(client.await(client.post_frames(method, frames)).status != 0);
  client.send_all({"order"});
  CHECK(client.reply(waiting).deliveries() == Strings{"order@1"});
}

TEST_CASE_METHOD(GrpcProducer, "gRPC: bytes that are not HTTP/2 end only their own connection") {
  SimGrpc broken(sim, "broken");
  broken.send_all({"before"});
  broken.write(std::string(100, '\xff'));
  client.send_all({"after"});
  CHECK(broken.closed());
  CHECK(sim.visible("orders").size() == 2);
}

TEST_CASE_METHOD(GrpcProducer, "gRPC: a broker that stops answers what it has stored, and counts no attempt") {
  client.send_all({"held"});
  CHECK(client.receive({.invisible = std::nullopt}).messages().size() == 1);
  const int send = client.post_send(client.message("last"));
  sim.turn();
  client.send_away();
  CHECK(client.await(send).outcome() == "OK");
  CHECK_THAT(SimGrpc(sim).receive().deliveries(), Catch::UnorderedEquals(Strings{"held@1", "last@1"}));
}

Named signed_by(const std::string& user, const std::string& password) {
  const std::string date = "20300101T000000Z";
  std::array<unsigned char, 20> digest{};
  HMAC(EVP_sha1(), password.data(), static_cast<int>(password.size()),
       reinterpret_cast<const unsigned char*>(date.data()), date.size(), digest.data(), nullptr);
  return {{"x-mq-client-id", "client"},
          {"x-mq-date-time", date},
          {"authorization", "MQv2-HMAC-SHA1 Credential=" + user + ", SignedHeaders=x-mq-date-time, Signature=" +
                                boost::algorithm::hex(std::string(digest.begin(), digest.end()))}};
}

TEST_CASE("gRPC: the right to a group gives none to the half messages of a topic with that name") {
  SimBroker sim;
  SimGrpc(sim).half("half");
  const broker::Users users{
      {"u", {.name = "u", .passwords = {"p"}, .grants = {{broker::Right::send, broker::Resource::group, "orders"}}}}};
  broker::Caller caller(&users, {}, 0);
  caller.sign_in("u", "p");
  const broker::Rights rights(caller, sim.engine().core().state());
  CHECK_THROWS_WITH(rights.to_decide(SimOperator(sim).open_transactions().at(0), broker::Right::send),
                    Mentions("topic 'orders'"));
}

TEST_CASE("gRPC: no call reaches a topic or a group that its user has no right to") {
  using broker::Resource;
  using broker::Right;
  const broker::Users users{{"u",
                             {.name = "u",
                              .passwords = {"p"},
                              .grants = {{Right::send, Resource::topic, "own"},
                                         {Right::consume, Resource::topic, "own"},
                                         {Right::consume, Resource::group, "stock"}}}}};
  SimBroker sim;
  SimGrpc owner(sim, "owner");
  const std::string transaction = owner.half("half");
  owner.send_all({"secret"});
  messaging::Message held = owner.receive().messages().at(0);
  owner.drop();

  SimGrpc client(sim);
  client.reconnect(broker::Caller(&users, {}, 0));
  CHECK_THAT(client.send(client.message("x")).outcome(), Mentions("UNAUTHORIZED"));
  client.headers = signed_by("u", "wrong");
  CHECK_THAT(client.send(client.message("x")).outcome(), Mentions("password is wrong"));
  sim.pass(1s);
  client.headers = signed_by("u", "p");
  client.take_part_in_checks();
  for (const std::string& outcome :
       {client.send(client.message("x")).outcome(), client.end("half", transaction, EndTransaction::COMMIT),
        client.receive().outcome(), client.receive({.group = "other", .topic = "own"}).outcome(), client.ack(held),
        client.change(held, 1h)})
    CHECK_THAT(outcome, Mentions("FORBIDDEN"));

  // It names its own topic, with the ids of another.
  client.topic = "own";
  client.send_all({"mine"});
  CHECK(client.receive({.topic = "own"}).deliveries() == Strings{"mine@1"});
  held.mutable_topic()->set_name("own");
  CHECK(client.ack(held) != "OK");
  CHECK(client.end("half", transaction, EndTransaction::COMMIT) != "OK");
  sim.pass(2min);
  CHECK(client.take_checks().empty());
  CHECK(SimOperator(sim).open_transactions().size() == 1);
}

}  // namespace
}  // namespace halfmq::test
