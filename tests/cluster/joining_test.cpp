// How nodes found a cluster, join it, catch up, and are kept out of it.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "broker/engine/cluster_view.hpp"
#include "tests/support/sim_clients.hpp"
#include "tests/support/sim_cluster.hpp"

namespace halfmq::test {
namespace {

broker::EngineOptions forgetful() {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.retention.messages = 200ms;
  return options;
}

void load_format_1(SimDisk& disk) {
  SimDisk fixture;
  for (const auto& entry : std::filesystem::directory_iterator(HALFMQ_SOURCE_DIR "/tests/fixtures/format-1/log"))
    fixture.create(entry.path().filename())
        ->write(0, (std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str());
  disk.copy_from(fixture);
}

TEST_CASE(
    "a node whose part of the log is gone from the leader catches up, and knows the old outcomes even after losing its "
    "index") {
  SimCluster cluster(3, forgetful());
  cluster.await_whole();
  SimProducer producer(cluster[0]);
  SimConsumer(cluster[0], {.group = "absent", .topic = "kept"}).leave();
  const bool is_wiped = GENERATE(false, true);
  cluster.isolate(2);
  const TxnId old = producer.prepare("orders", "long ago");
  REQUIRE(producer.commit(old) == "ok");
  producer.send("kept", "unread");
  const storage::Position seen = cluster[0].engine().log().synced();
  for (int round = 0; cluster[0].engine().log().segments().front() < seen; ++round) {
    REQUIRE(round < 200);
    producer.send("orders", std::string(900, '.'));
    cluster.pass(100ms);
  }

  cluster.heal();
  if (is_wiped) cluster.wipe(2);
  if (GENERATE(false, true)) {
    cluster.hand_over(1);
    cluster[2].restart(Restart::index_lost);
  }
  cluster.hand_over(2);
  CHECK(SimOperator(cluster[2]).transaction(old).state() == wire::COMMITTED);
  CHECK(cluster[2].visible("kept") == Strings{"unread"});
}

TEST_CASE("two empty nodes found no cluster beside the one that has the data, and then join it") {
  SimBroker single;
  SimProducer(single).send_all("orders", numbers(1, 5));
  SimCluster cluster(3, SimBroker::cramped());
  cluster[2].disk.copy_from(single.disk);
  cluster[2].kill_and_restart();
  cluster.freeze(2);
  cluster.isolate(2);
  cluster.lose_frames();
  cluster.pass(3s);
  CHECK(!cluster.leader());
  CHECK_THAT(why_unavailable(cluster[0].engine()), Mentions("waits to hear from 1 of the 2"));

  cluster.heal();
  cluster.hand_over(0);
  CHECK(cluster[0].engine().log().id() == single.engine().log().id());
  CHECK(cluster[0].visible("orders") == numbers(1, 5));
}

TEST_CASE("brokers that have run alone found a cluster only if at most one has data") {
  SimBroker used;
  SimProducer(used).send("orders", "x");
  const SimBroker unused;
  const std::size_t with_data = GENERATE(0U, 1U, 2U);
  SimCluster cluster(3, SimBroker::cramped());
  for (std::size_t node = 0; node < 3; ++node) {
    cluster[node].disk.copy_from((node < with_data ? used : unused).disk);
    cluster[node].kill_and_restart();
  }
  cluster.lose_frames();
  cluster.pass(5s);
  CHECK(cluster.is_whole() == (with_data < 2));
  if (with_data == 2) CHECK_THAT(why_unavailable(cluster[1].engine()), Mentions("until all the other nodes are empty"));
}

TEST_CASE("a node that starts from an old copy of its directory, or from another node's, joins under a new id") {
  SimCluster cluster(3, SimBroker::cramped());
  cluster.await_whole();
  SimDisk copy;
  copy.copy_from(cluster[GENERATE(1U, 2U)].disk);
  SimProducer(cluster[0]).send_all("orders", numbers(1, 5));
  const std::uint64_t id = cluster[2].engine().node().id();
  cluster[2].disk.copy_from(copy);
  cluster[2].kill_and_restart();
  cluster.pass(1s);

  cluster.hand_over(2);
  CHECK(cluster[2].engine().node().id() != id);
  CHECK_THAT(cluster[2].log_text(), Mentions("under a new id"));
  CHECK(cluster[2].visible("orders") == numbers(1, 5));
}

TEST_CASE("a founder that is restored to when it was the only voter does not elect itself") {
  SimBroker single;
  SimProducer(single).send("orders", "1");
  SimCluster cluster(3, SimBroker::cramped());
  cluster[0].disk.copy_from(single.disk);
  cluster[0].kill_and_restart();
  cluster.lose_frames();
  for (const std::size_t node : {1U, 2U}) cluster[node].upkeep.pause();
  cluster.pass(1s);
  SimDisk backup;
  backup.copy_from(cluster[0].disk);
  cluster.heal();
  cluster.hand_over(1);
  SimProducer(cluster[1]).send("orders", "2");

  cluster[0].disk.copy_from(backup);
  cluster[0].kill_and_restart();
  CHECK(cluster[0].engine().stage() == broker::Engine::Stage::following);
  cluster.hand_over(0);
  CHECK(cluster[0].visible("orders") == Strings{"1", "2"});
}

TEST_CASE("a broker of format 1 that is stopped while it waits for its peers starts again") {
  broker::EngineOptions options = SimBroker::retentive();
  options.log.cache_bytes = 0;
  SimCluster cluster(3, options);
  cluster.isolate(0);
  cluster.lose_frames();
  load_format_1(cluster[0].disk);
  cluster[0].kill_and_restart();
  cluster[0].stop_and_restart();
  cluster.heal();
  cluster.hand_over(1);
  CHECK(SimOperator(cluster[1]).dead_letters("stock").size() == 1);
}

TEST_CASE("nodes whose directories have been swapped keep their votes") {
  SimCluster cluster(3, SimBroker::cramped());
  cluster.await_whole();
  SimProducer(cluster[0]).send("orders", "paid");
  SimDisk spare;
  spare.copy_from(cluster[1].disk);
  cluster[1].disk.copy_from(cluster[2].disk);
  cluster[2].disk.copy_from(spare);
  for (const std::size_t node : {1U, 2U}) cluster[node].kill_and_restart();
  cluster.lose_frames();
  cluster.isolate(0);
  cluster.pass(2s);
  REQUIRE(cluster.leader().value_or(0) != 0);
  CHECK(cluster[1].visible("orders") == Strings{"paid"});
}

TEST_CASE("a node of another cluster is refused by both names, and its data is left alone") {
  SimCluster ours(3, SimBroker::cramped(), 1);
  SimCluster theirs(3, SimBroker::cramped(), 2);
  ours.await_whole();
  theirs.await_whole();
  theirs.pass(1s);
  ours[2].disk.copy_from(theirs[2].disk);
  ours[2].kill_and_restart();
  SimProducer(ours[0]).send("orders", "ours");
  ours.pass(2s);

  const auto name = [](SimCluster& cluster) {
    return fmt::format("{:016x}", cluster[0].engine().node().envelope().cluster());
  };
  for (const std::size_t node : {0U, 2U})
    CHECK_THAT(ours[node].log_text(), Mentions(name(ours)) && Mentions(name(theirs)));
  CHECK(ours[2].engine().log().synced() == theirs[2].engine().log().synced());
  CHECK(describe_cluster(ours[0].engine()).spare_nodes() == 0);
}

TEST_CASE("a directory of format 1 opens whole after a power loss at any step of its migration") {
  SimBroker sim(SimBroker::retentive());
  std::mt19937 luck(GENERATE(1U, 2U, 3U));
  bool has_failed = true;
  for (int steps = 0; has_failed; ++steps) {
    CAPTURE(steps);
    load_format_1(sim.disk);
    sim.disk.fail_after(steps);
    has_failed = false;
    try {
      sim.kill_and_restart();
      sim.settle();
    } catch (const DiskFailure&) {
      has_failed = true;
    }
    sim.lose_power_and_restart(&luck);
    SimOperator admin(sim);
    CHECK(admin.dead_letters("stock").size() == 1);
    REQUIRE(admin.attempt(verdict(admin.open_transactions().at(0), wire::COMMITTED)) == "ok");
    sim.restart(Restart::index_lost);
    CHECK(SimConsumer(sim).drain() == Strings{"unread", "open", "waiting"});
    if (!has_failed) CHECK(steps > 10);
  }
}

}  // namespace
}  // namespace halfmq::test
