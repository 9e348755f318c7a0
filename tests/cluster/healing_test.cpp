// How damage on one node is mended from the others.
#include "broker/engine/cluster_view.hpp"
#include "tests/support/sim_clients.hpp"
#include "tests/support/sim_cluster.hpp"

namespace halfmq::test {
namespace {

enum class Harm : std::uint8_t { flipped_bit, flipped_header, cut_short, deleted };

void harm(SimDisk& disk, const std::string& name, Harm how) {
  if (how == Harm::deleted) return disk.lose(name);
  if (how == Harm::cut_short) return disk.overwrite(name, disk.contents(name).substr(0, 100));
  disk.flip_bit(name, how == Harm::flipped_bit ? 110 : 13);
}

struct Filled {
  explicit Filled(std::uint64_t scrub_rate) : cluster(3, options(scrub_rate)) {
    cluster.await_whole();
    SimProducer(cluster[0]).send_all("orders", numbers(1, 60));
    cluster.pass(1s);
  }

  static broker::EngineOptions options(std::uint64_t scrub_rate) {
    broker::EngineOptions options = SimBroker::cramped();
    options.cluster.scrub = {scrub_rate, 1s, 300ms};
    return options;
  }

  SimCluster cluster;
};

TEST_CASE("the scrub mends any damage to any segment, on a follower or the leader, before anybody reads it") {
  Filled filled(100'000);
  SimCluster& cluster = filled.cluster;
  SimBroker& node = cluster[GENERATE(0U, 2U)];
  const Strings segments = node.disk.segments();
  const std::string& name = segments.at(GENERATE_COPY(std::size_t{0}, std::size_t{2}, segments.size() - 1));
  const std::uint64_t id = node.engine().node().id();
  const Harm how = GENERATE(Harm::flipped_bit, Harm::flipped_header, Harm::cut_short, Harm::deleted);
  harm(node.disk, name, how);
  REQUIRE_FALSE(node.has_intact_log());

  cluster.pass(3s);
  CHECK_THAT(node.log_text(), Mentions("mended it") || Mentions("gets it from the others"));
  SimProducer(cluster[cluster.await_leader()]).send("orders", "61");
  node.restart(Restart::index_lost);
  cluster.await_whole();
  CHECK(node.has_intact_log());
  // A crash could leave the newest segment half made, so a node that has lost that one or its salt gives up its vote
  // first.
  CHECK((node.engine().node().id() != id) ==
        ((how == Harm::deleted || how == Harm::flipped_header) && name == segments.back()));
}

TEST_CASE("a consumer gets every message at once, though each node has damage of its own") {
  Filled filled(0);
  SimCluster& cluster = filled.cluster;
  for (std::size_t node = 0; node < 3; ++node) cluster[node].disk.lose(cluster[node].disk.segments().at(1 + node));
  for (std::size_t node = 0; node < 3; ++node) {
    cluster.hand_over(node);
    CHECK(cluster[node].visible("orders") == numbers(1, 60));
    CHECK_THAT(cluster[node].log_text(), !Mentions("withheld"));
  }
}

TEST_CASE("a leader's damage does not reach a node that copies its log") {
  Filled filled(0);
  SimCluster& cluster = filled.cluster;
  harm(cluster[0].disk, cluster[0].disk.segments().at(1), GENERATE(Harm::flipped_bit, Harm::flipped_header));
  cluster.wipe(2);
  cluster.hand_over(2);
  CHECK(cluster[2].has_intact_log());
  CHECK(cluster[2].visible("orders") == numbers(1, 60));
}

TEST_CASE("a node whose log cannot be opened mends it, and keeps its vote unless the end was damaged") {
  Filled filled(0);
  SimCluster& cluster = filled.cluster;
  SimBroker& node = cluster[GENERATE(0U, 2U)];
  const Strings segments = node.disk.segments();
  const std::size_t which = GENERATE_COPY(std::size_t{0}, std::size_t{2}, segments.size() - 1);
  const std::uint64_t id = node.engine().node().id();
  harm(node.disk, segments.at(which), GENERATE(Harm::flipped_header, Harm::cut_short, Harm::deleted));
  const bool has_index = GENERATE(true, false);
  node.restart(has_index ? Restart::power_loss : Restart::index_lost);
  CHECK_THAT(why_unavailable(node.engine()), Mentions("damaged"));

  cluster.hand_over(&node == &cluster[0] ? 0 : 2);
  CHECK(node.visible("orders") == numbers(1, 60));
  if (has_index) CHECK((node.engine().node().id() == id) == (which < segments.size() - 1));
}

TEST_CASE("a damaged node gives up nothing while there is no leader, and helps to elect none") {
  Filled filled(0);
  SimCluster& cluster = filled.cluster;
  cluster.freeze(0);
  SimDisk& disk = cluster[2].disk;
  const std::string last = disk.segments().back();
  harm(disk, last, Harm::flipped_bit);
  const std::string bytes = disk.contents(last);
  cluster[2].restart(Restart::index_lost);
  cluster.isolate(0);
  cluster[1].engine().node().lost("n0");
  cluster.pass(5s);
  CHECK(cluster[1].engine().node().term_led() == 0);
  CHECK(disk.contents(last) == bytes);

  cluster.heal();
  cluster.hand_over(2);
  CHECK(cluster[2].visible("orders") == numbers(1, 60));
}

TEST_CASE("damage that every node has is reported, and the rest is still served") {
  Filled filled(100'000);
  SimCluster& cluster = filled.cluster;
  for (std::size_t node = 0; node < 3; ++node)
    harm(cluster[node].disk, cluster[node].disk.segments().at(1), Harm::flipped_bit);
  cluster.pass(5s);
  CHECK_THAT(describe_cluster(cluster[0].engine()).nodes(2).problem(), Mentions("no other node can mend"));
  CHECK(cluster[2].engine().log().damage_found() == 1);
  CHECK(cluster[cluster.await_leader()].visible("orders") == numbers(1, 60));
}

}  // namespace
}  // namespace halfmq::test
