// What clients may be told while nodes fail, on the simulated network.
#include "tests/support/sim_cluster.hpp"
#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

struct ThreeNodes {
  ThreeNodes() { cluster.await_whole(); }

  // Lets time pass until a node other than `old` leads.
  std::size_t await_successor(std::size_t old) {
    for (int ticks = 0; cluster.leader().value_or(old) == old; ++ticks) {
      REQUIRE(ticks < 200);
      cluster.pass(SimCluster::kTiming.tick);
    }
    return cluster.leader().value_or(old);
  }

  SimCluster cluster{3, SimBroker::cramped()};
};

TEST_CASE_METHOD(ThreeNodes, "a send is confirmed once two of three nodes have synced it, whichever two") {
  SimProducer producer(cluster[0]);
  const std::size_t last = GENERATE(0U, 1U, 2U);
  for (std::size_t node = 0; node < 3; ++node) cluster[node].writer.pause(node != (last + 1) % 3);
  const auto call = producer.post(SimProducer::send_request(producer.next_id(), {{"orders", "paid"}}));
  cluster.pass(100ms);
  CHECK(producer.answer_to(call) == nullptr);

  cluster[last].writer.pause(false);
  cluster.settle();
  REQUIRE(producer.answer_to(call) != nullptr);
  CHECK(producer.answer_to(call)->has_done());
}

TEST_CASE_METHOD(ThreeNodes,
                 "a leader that was cut off releases nothing that it held, and forgets what was not committed") {
  SimProducer producer(cluster[0]);
  producer.send("orders", "kept");
  cluster.isolate(0);
  const auto sealed = producer.post(SimProducer::send_request(producer.next_id(), {{"orders", "cut"}}));
  cluster.settle();
  const auto unsealed = producer.post(SimProducer::send_request(producer.next_id(), {{"orders", "cut too"}}));
  cluster.settle();
  cluster.freeze(0);
  await_successor(0);
  cluster.heal();
  cluster.pass(200ms);
  CHECK(producer.closed());
  CHECK(producer.answer_to(sealed) == nullptr);
  CHECK(producer.answer_to(unsealed) == nullptr);

  SimProducer(cluster[0]).send("orders", "later");
  const std::size_t leader = cluster.await_leader();
  cluster.pass(500ms);
  REQUIRE(cluster[leader].engine().resign("n0"));
  REQUIRE(await_successor(leader) == 0);
  CHECK(cluster[0].visible("orders") == Strings{"kept", "later"});
}

TEST_CASE_METHOD(ThreeNodes, "a leader that has been replaced answers no question, and renews no queue's lock") {
  SimOperator admin(cluster[0]);
  admin.create_topic("orders", 1);
  SimRocketMq orderly(cluster[0]);
  REQUIRE(orderly.lock());
  cluster.isolate(0);
  cluster.freeze(0);
  await_successor(0);

  cluster.freeze(0, false);
  REQUIRE(cluster[0].engine().stage() == broker::Engine::Stage::serving);
  wire::Request question;
  question.mutable_judge_branches()->add_serials(17);
  const auto call = admin.post(question);
  const int renewal = orderly.post(
      41, {},
      R"({"consumerGroup":"stock","clientId":"client","mqSet":[{"topic":"orders","brokerName":"halfmq","queueId":0}]})");
  cluster.pass(1s);
  CHECK(admin.answer_to(call) == nullptr);
  CHECK(orderly.answer_to(renewal) == nullptr);
  CHECK(admin.closed());
}

TEST_CASE_METHOD(ThreeNodes, "a leader whose disk has stalled goes on confirming, and hands over") {
  SimProducer producer(cluster[0]);
  cluster[0].writer.pause();
  producer.send("orders", "meanwhile");
  const std::size_t leader = await_successor(0);
  CHECK_THAT(cluster[0].warnings.at(0), Mentions("the disk has stalled"));
  CHECK(cluster[leader].visible("orders") == Strings{"meanwhile"});
}

TEST_CASE_METHOD(ThreeNodes, "a follower that was cut off, or can only send, unseats no leader") {
  const std::uint64_t term = cluster.newest_term();
  SimProducer producer(cluster[0]);
  for (const bool can_send : {false, true}) {
    cluster.cut(0, 2);
    cluster.cut(1, 2);
    if (!can_send) cluster.isolate(2);
    for (const std::string& body : numbers(1, 20)) {
      producer.send("orders", body);
      cluster.pass(100ms);
    }
    cluster.heal();
    cluster.pass(1s);
  }
  CHECK(cluster[2].engine().node().status().term == term);
  CHECK(cluster[2].engine().log().synced() == cluster[0].engine().log().synced());
}

TEST_CASE_METHOD(ThreeNodes, "a new leader gives producers time to return before it asks about their transactions") {
  SimProducer preparer(cluster[0]);
  wire::Request prepare = preparer.prepare_request(preparer.next_id(), {{"orders", "running"}});
  prepare.mutable_prepare()->set_check_when_orphaned(true);
  REQUIRE(preparer.attempt(prepare) == "ok");
  cluster[0].kill_and_restart();
  cluster.isolate(0);
  SimProducer sibling(cluster[await_successor(0)]);
  cluster.pass(2 * SimCluster::kTiming.election_timeout());
  CHECK(sibling.take_checks().empty());
  cluster.pass(3 * SimCluster::kTiming.election_timeout());
  CHECK(sibling.take_checks().size() == 1);
}

TEST_CASE_METHOD(ThreeNodes, "followers wait for a leader that has announced a pause, but not for ever") {
  cluster[0].engine().node().set_pausing(true);
  cluster.settle();
  cluster.freeze(0);
  cluster.pass(10 * SimCluster::kTiming.election_timeout());
  CHECK(cluster.leader() == 0);
  cluster.pass(25 * SimCluster::kTiming.election_timeout());
  CHECK(cluster.leader() != 0);
}

TEST_CASE_METHOD(ThreeNodes, "the fullest disk of any node stops new messages") {
  SimProducer producer(cluster[0]);
  const auto send = [&] { return producer.attempt(SimProducer::send_request(producer.next_id(), {{"orders", "x"}})); };
  cluster[2].disk.capacity = 1'000'000;
  cluster.pass(1s);
  CHECK_THAT(send(), Mentions("UNAVAILABLE") && Mentions("no room"));
  cluster[2].disk.capacity = UINT64_MAX / 2;
  cluster.pass(1s);
  CHECK(send() == "ok");
}

}  // namespace
}  // namespace halfmq::test
