#include <openssl/hmac.h>

#include "broker/protocols/rocketmq/remoting/requests.hpp"
#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

using broker::Resource;
using broker::Right;
using broker::rocketmq::Code;

constexpr int kReadOffset = 14;
constexpr int kRoute = 105;

Named route_signed_with(const std::string& password) {
  const std::string values = "uTBW102";
  std::array<unsigned char, 20> digest{};
  HMAC(EVP_sha1(), password.data(), static_cast<int>(password.size()),
       reinterpret_cast<const unsigned char*>(values.data()), values.size(), digest.data(), nullptr);
  return {{"AccessKey", "u"},
          {"topic", "TBW102"},
          {"Signature", wire::to_base64(std::string(digest.begin(), digest.end()))}};
}

struct GuardedBroker {
  GuardedBroker() { client.reconnect(broker::Caller(&users, {}, 0)); }

  broker::Users users{{"u", {.name = "u", .passwords = {"right"}, .is_admin = true}}};
  SimBroker sim;
  SimRocketMq client{sim};
};

TEST_CASE_METHOD(GuardedBroker, "RocketMQ: every request in flight learns why the client cannot sign in") {
  const auto [fields, cause] = GENERATE(table<Named, std::string>(
      {{route_signed_with("wrong"), "password is wrong"}, {{{"topic", "TBW102"}}, "requires a user"}}));
  const std::array requests{client.post(kRoute, fields), client.post(kRoute, fields),
                            client.post(10, client.send_fields({}, fields), "body")};
  sim.settle();

  for (const int request : requests) {
    REQUIRE(client.answer_to(request) != nullptr);
    CHECK(client.answer_to(request)->code == kForbidden);
    CHECK_THAT(client.answer_to(request)->remark, Mentions(cause));
  }
  CHECK_FALSE(client.closed());
}

TEST_CASE_METHOD(GuardedBroker, "RocketMQ: a connection has one guess at a password a second, and each is logged") {
  for (std::size_t guesses = 1; guesses <= 20; ++guesses) {
    CHECK(client.call(kRoute, route_signed_with("wrong")).code == kForbidden);
    sim.pass(999ms);
    CHECK(client.call(kRoute, route_signed_with("right")).code == kForbidden);
    sim.pass(1ms);
    CHECK(client.call(kRoute, route_signed_with("right")).code == kOk);
    REQUIRE(sim.warnings.size() == guesses);
  }
  CHECK_THAT(sim.warnings.back(), Mentions("127.0.0.1:40000") && Mentions("password is wrong"));
}

TEST_CASE_METHOD(GuardedBroker, "RocketMQ: Java gets no answer where it would take a refusal for a missing offset") {
  const Named fields{{"consumerGroup", "stock"}, {"topic", "orders"}, {"queueId", "0"}};
  const int request = client.post(kReadOffset, fields);
  sim.settle();
  CHECK(client.answer_to(request) == nullptr);
  REQUIRE(sim.warnings.size() == 1);
  CHECK_THAT(sim.warnings.front(), Mentions("requires a user"));

  SimRocketMq go(sim, "go", "GO");
  go.reconnect(broker::Caller(&users, {}, 0));
  CHECK(go.call(kReadOffset, fields).code == kForbidden);
}

// Serves requests as a session does, but shows what they throw and what they log.
struct DirectClient {
  // Returns the audit line.
  std::string serve(Code code, broker::rocketmq::Fields fields) {
    const broker::rocketmq::Request request{.code = code, .fields = std::move(fields)};
    broker::rocketmq::Call call{request, caller, client};
    std::ignore = broker::rocketmq::serve(sim.engine().core(), sim.gateway(), call);
    return call.audit_line;
  }

  SimBroker sim;
  broker::Caller caller;
  broker::HeldOutput output{sim.engine().gate(), sim.engine().budget().output};
  broker::rocketmq::Client client{
      sim.engine().core(), sim.gateway(), {}, {output, sim.engine().bodies(), {}, [] {}}, [] {}, [] { return false; }};
};

TEST_CASE_METHOD(DirectClient, "RocketMQ: only a deletion that happens is logged") {
  SimProducer(sim).send("orders", "x");
  CHECK(serve(Code::delete_topic, {{{"topic", "orders"}}}) == "deleted topic 'orders'");
  CHECK(serve(Code::delete_topic, {{{"topic", "missing"}}}).empty());
  CHECK(serve(Code::delete_group, {{{"groupName", "missing"}}}).empty());
}

TEST_CASE_METHOD(DirectClient, "no RocketMQ request reaches a topic or a group that its user has no right to") {
  const TxnId secret = SimProducer(sim).send("secret", "x");
  const std::string address =
      std::to_string(raw(sim.engine().core().state().topics().find("secret")->queues[0].begin()));
  const broker::Users users{
      {"u",
       {.name = "u",
        .passwords = {"p"},
        .grants = {{Right::consume, Resource::group, "own"}, {Right::consume, Resource::topic, "own"}}}}};
  caller = broker::Caller(&users, {}, 0);
  caller.sign_in("u", "p");
  const auto attempt = [&](Code code, broker::rocketmq::Fields fields) {
    fields.all.insert(fields.all.end(), {{"queueId", "0"}, {"queueOffset", "0"}});
    serve(code, std::move(fields));
  };

  CHECK_NOTHROW(attempt(Code::pull, {{{"consumerGroup", "own"}, {"topic", "own"}}}));
  CHECK_NOTHROW(attempt(Code::pull, {{{"consumerGroup", "own"}, {"topic", "%RETRY%own"}}}));
  SimConsumer(sim, {.group = "own", .topic = "secret"}).leave();
  CHECK_THROWS_WITH(attempt(Code::pull, {{{"consumerGroup", "own"}, {"topic", "%RETRY%own"}}}),
                    Mentions("topic 'secret'"));
  for (const Code code : {Code::pull, Code::lite_pull, Code::read_offset, Code::store_offset}) {
    CHECK_THROWS_WITH(attempt(code, {{{"consumerGroup", "own"}, {"topic", "secret"}}}), Mentions("topic 'secret'"));
    CHECK_THROWS_WITH(attempt(code, {{{"consumerGroup", "other"}, {"topic", "own"}}}), Mentions("group 'other'"));
  }
  // Each of these would show the message, or have it delivered as a retry.
  for (const Code code : {Code::send_back, Code::find_by_address})
    CHECK_THROWS_WITH(attempt(code, {{{"group", "own"}, {"offset", address}}}), Mentions("topic 'secret'"));
  CHECK_THROWS_WITH(
      attempt(Code::send, {{{"topic", "%RETRY%own"}, {"properties", "HALFMQ_ID\1" + secret.text() + "\2"}}}),
      Mentions("topic 'secret'"));
  CHECK_THROWS_WITH(attempt(Code::send, {{{"topic", "%RETRY%own"}, {"properties", "RETRY_TOPIC\1%DLQ%other\2"}}}),
                    Mentions("topic '%DLQ%other'"));
  CHECK_THROWS_WITH(attempt(Code::end_transaction, {{{"producerGroup", "shop"}}}), Mentions("group 'shop'"));
  CHECK_THROWS_WITH(attempt(Code::delete_topic, {{{"topic", "own"}}}), Mentions("admin right"));
  CHECK_THROWS_WITH(attempt(Code{9999}, {}), Mentions("neither an admin nor a monitor"));
}

}  // namespace
}  // namespace halfmq::test
