// How a cluster grows, shrinks and changes its feature level while it serves.
#include "broker/engine/cluster_view.hpp"
#include "tests/support/sim_clients.hpp"
#include "tests/support/sim_cluster.hpp"

namespace halfmq::test {
namespace {

using Lists = std::vector<Strings>;

// Each node has its own --peers. All but the first three are frozen until a test lets them start.
struct Listed {
  explicit Listed(const Lists& lists)
      : cluster(lists.size(), SimBroker::cramped(), 1,
                [&](std::size_t node, broker::EngineOptions& options) { options.cluster.peers = lists[node]; }) {
    cluster.lose_frames();
    for (std::size_t node = 3; node < lists.size(); ++node) cluster.freeze(node);
    cluster.pass(2s);
    SimProducer(cluster[cluster.await_leader()]).send("orders", "paid");
  }

  SimCluster cluster;
};

const Strings kThree{"n0", "n1", "n2"};
const Strings kFive{"n0", "n1", "n2", "n3", "n4"};

Strings nodes_seen_by(SimBroker& node) {
  Strings addresses;
  const wire::Cluster view = describe_cluster(node.engine());
  for (const auto& row : view.nodes()) addresses.push_back(row.peer());
  return addresses;
}

std::string try_to_remove(SimCluster& cluster, const std::string& address) {
  wire::Request request;
  request.mutable_remove_node()->set_name(address);
  std::string answer = SimOperator(cluster[cluster.await_leader()]).attempt(request);
  cluster.pass(1s);
  return answer;
}

TEST_CASE("three nodes become five with no restart, and a wiped node that has the short list rejoins") {
  Listed listed({kThree, kThree, kThree, kFive, kFive});
  SimCluster& cluster = listed.cluster;
  const std::size_t elections = cluster.elections();
  cluster.heal();
  cluster.await_whole();
  CHECK(cluster.elections() == elections);
  CHECK(nodes_seen_by(cluster[0]) == kFive);

  cluster.hand_over(4);
  cluster.wipe(0);
  cluster.hand_over(0);
  for (const std::size_t node : {1U, 2U}) cluster.freeze(node);
  CHECK(cluster[0].visible("orders") == Strings{"paid"});
}

TEST_CASE("a new node whose list leaves a member out is refused, hears why, and changes nothing") {
  Listed listed({kThree, kThree, kThree, {"n0", "n1", "n3"}});
  SimCluster& cluster = listed.cluster;
  cluster.heal();
  cluster.pass(2s);
  for (const std::size_t node : {0U, 3U})
    CHECK_THAT(cluster[node].log_text(), Mentions("'n0,n1,n3'") && Mentions("'n0,n1,n2'"));
  CHECK(nodes_seen_by(cluster[0]) == kThree);
  CHECK(cluster[3].disk.segments().empty());
}

TEST_CASE("a new node must also list the members that the old nodes' lists lack") {
  Listed listed({kThree, kThree, kThree, {"n0", "n1", "n2", "n3"}, {"n0", "n1", "n2", "n4"}});
  SimCluster& cluster = listed.cluster;
  for (const std::size_t node : {3U, 4U}) {
    cluster.freeze(node, false);
    cluster.pass(2s);
  }
  CHECK_THAT(cluster[0].log_text(), Mentions("its --peers lacks n3"));
  CHECK_THAT(why_unavailable(cluster[4].engine()), Mentions("its --peers lacks n3"));
  CHECK(nodes_seen_by(cluster[0]).size() == 4);
}

TEST_CASE("two new nodes whose lists disagree do not both join") {
  Listed listed({kThree, kThree, kThree, {"n0", "n1", "n2", "n3", "n5"}, kFive, {"n5"}});
  SimCluster& cluster = listed.cluster;
  for (const std::size_t node : {3U, 4U}) {
    cluster.freeze(node, false);
    cluster.pass(2s);
  }
  CHECK_THAT(cluster[0].log_text(), Mentions("its --peers disagrees with that of node n3"));
  CHECK(cluster[4].disk.segments().empty());
}

TEST_CASE("a copy of the directory of a node that is not in its own list joins under a new id") {
  Listed listed({kThree, kThree, kThree, kFive, kFive});
  SimCluster& cluster = listed.cluster;
  cluster.heal();
  cluster.hand_over(1);
  cluster[0].disk.copy_from(cluster[3].disk);
  cluster[0].kill_and_restart();
  cluster.pass(1s);
  cluster.await_whole();
  CHECK_THAT(cluster[0].log_text(), Mentions("is a copy of node n3's"));
}

TEST_CASE("a removed node stays out, even as the leader or after a restart, until it is emptied") {
  SimCluster cluster(3, SimBroker::cramped());
  cluster.await_whole();
  SimProducer(cluster[0]).send("orders", "paid");
  const std::size_t leaving = GENERATE(0U, 2U);
  REQUIRE(try_to_remove(cluster, kThree[leaving]) == "ok");
  CHECK(try_to_remove(cluster, kThree[leaving]) == "ok");
  for (std::size_t node = 0; node < 3; ++node) cluster[node].lose_power_and_restart();
  cluster.pass(2s);
  CHECK(nodes_seen_by(cluster[1]).size() == 2);
  CHECK_THAT(why_unavailable(cluster[leaving].engine()), Mentions("has been removed"));

  cluster.wipe(leaving);
  cluster.hand_over(leaving);
  CHECK(cluster[leaving].visible("orders") == Strings{"paid"});
}

TEST_CASE("a cluster shrinks to one node, but by no step that would lose the majority") {
  SimCluster cluster(3, SimBroker::cramped());
  cluster.await_whole();
  SimProducer(cluster[0]).send("orders", "paid");
  cluster.freeze(2);
  cluster.pass(1s);
  CHECK_THAT(try_to_remove(cluster, "n1"), Mentions("CONFLICT") && Mentions("only 1 of the 2"));
  CHECK_THAT(try_to_remove(cluster, "n7"), Mentions("NOT_FOUND") && Mentions("n0, n1, n2"));
  CHECK(nodes_seen_by(cluster[0]) == kThree);

  CHECK(try_to_remove(cluster, "n2") == "ok");
  CHECK(try_to_remove(cluster, "n1") == "ok");
  CHECK_THAT(try_to_remove(cluster, "n0"), Mentions("the only node"));
  cluster.freeze(1);
  cluster[0].lose_power_and_restart();
  CHECK(cluster[cluster.await_leader()].visible("orders") == Strings{"paid"});
}

TEST_CASE("a dead node is replaced by one at another address, while the others keep their lists") {
  Listed listed({kThree, kThree, kThree, {"n0", "n1", "n3"}});
  SimCluster& cluster = listed.cluster;
  cluster.freeze(2);
  REQUIRE(try_to_remove(cluster, "n2") == "ok");
  cluster.freeze(3, false);
  cluster.pass(2s);
  CHECK(nodes_seen_by(cluster[0]) == Strings{"n0", "n1", "n3"});
  CHECK(describe_cluster(cluster[0].engine()).spare_nodes() == 1);
}

TEST_CASE("the feature level rises only once every node supports it, and then keeps an older node out") {
  broker::EngineOptions old = SimBroker::cramped();
  old.cluster.feature_level = 1;
  SimCluster cluster(3, old);
  cluster.await_whole();
  for (std::size_t node = 0; node < 3; ++node) {
    SimProducer(cluster[cluster.await_leader()]).send_all("orders", numbers(1, 30));
    CHECK(describe_cluster(cluster[0].engine()).feature_level() == 1);
    CHECK_THAT(try_to_remove(cluster, "n2"), Mentions("feature level 2"));
    cluster[node].options().cluster.feature_level = 2;
    cluster[node].kill_and_restart();
    cluster.pass(2s);
  }
  CHECK(describe_cluster(cluster[0].engine()).feature_level() == 2);
  SimProducer producer(cluster[cluster.await_leader()]);
  wire::Request cancelling = producer.prepare_request(producer.next_id(), {});
  cancelling.mutable_prepare()->add_cancels();
  CHECK_THAT(producer.attempt(cancelling), Mentions("feature level 4"));

  cluster[2].options().cluster.feature_level = 1;
  cluster.wipe(2);
  cluster.pass(2s);
  CHECK_THAT(cluster[2].log_text(), Mentions("the cluster is at feature level 2, and this node supports only 1"));
  CHECK(cluster[2].disk.segments().empty());
  cluster[1].options().cluster.feature_level = 1;
  CHECK_THROWS_WITH(cluster[1].kill_and_restart(), Mentions("is at feature level 2"));
}

TEST_CASE("a selector is refused while a node that would ignore it could become the leader") {
  broker::EngineOptions options = SimBroker::cramped();
  options.cluster.feature_level = GENERATE(2U, 3U);
  SimCluster cluster(3, options);
  cluster.await_whole();
  SimOperator client(cluster[cluster.await_leader()]);
  CHECK_THAT(client.attempt(SimConsumer::subscribe_request({.selector = "amount > 5"})),
             Mentions(options.cluster.feature_level == 2 ? "need feature level 3" : "ok"));
}

TEST_CASE("a follower whose state has diverged is noticed when the next segment opens, and is not handed the lead") {
  SimCluster cluster(3, SimBroker::cramped());
  cluster.await_whole();
  cluster.stop_comparing_states();
  SimProducer producer(cluster[0]);
  cluster.pass(1s);
  record::Record stray;
  stray.mutable_claimed()->set_transactional_id("only here");
  cluster[2].engine().replica().state_to_write().apply(stray, {});

  producer.send_all("orders", numbers(1, 30));
  cluster.pass(1s);
  const wire::Cluster view = describe_cluster(cluster[0].engine());
  CHECK(view.nodes(1).problem().empty());
  CHECK_THAT(view.nodes(2).problem(), Mentions("diverged"));
  CHECK_FALSE(cluster[0].engine().resign("n2"));
}

}  // namespace
}  // namespace halfmq::test
