#include "broker/rocketmq/needs.hpp"
#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

using broker::Resource;
using broker::Right;
using broker::rocketmq::Code;

TEST_CASE("no RocketMQ request reaches a topic or a group that its user has no right to") {
  SimBroker sim;
  const TxnId secret = SimProducer(sim).send("secret", "x");
  const std::string address =
      std::to_string(raw(sim.engine().core().state().topics().find("secret")->queues[0].begin()));
  const broker::Users users{
      {"u",
       {.name = "u",
        .password = "p",
        .grants = {{Right::consume, Resource::group, "own"}, {Right::consume, Resource::topic, "own"}}}}};
  broker::Caller caller(&users, {}, 0);
  caller.sign_in("u", "p");
  const auto attempt = [&](Code code, broker::rocketmq::Fields fields, const std::string& body = "") {
    broker::rocketmq::authorize(caller, sim.engine().core(), {.code = code, .fields = std::move(fields), .body = body});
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
  CHECK_THROWS_WITH(attempt(Code::end_transaction, {{{"producerGroup", "shop"}}}), Mentions("group 'shop'"));
  CHECK_THROWS_WITH(attempt(Code::delete_topic, {{{"topic", "own"}}}), Mentions("admin right"));
  CHECK_THROWS_WITH(attempt(Code{9999}, {}), Mentions("only an admin"));
}

}  // namespace
}  // namespace halfmq::test
