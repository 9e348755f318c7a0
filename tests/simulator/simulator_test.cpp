// Runs single brokers and whole clusters, with their real engines, storage and protocols, under random work and faults.
// A seed replays a run exactly.
//
// SIMULATOR_SEEDS=FIRST-LAST chooses the seeds.
#include <cstdlib>

#include "tests/simulator/faults.hpp"
#include "tests/simulator/grpc_actors.hpp"
#include "tests/simulator/workflow_actors.hpp"

namespace halfmq::test {
namespace {

// The nodes' wall clocks differ by less than this.
constexpr Duration kLargestSkew = 30ms;

broker::EngineOptions hurried(std::uint32_t seed = 0) {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.checks = {.first_check_after = 100ms, .interval = 50ms, .timeout = 200ms};
  options.core.retention = {.messages = 300ms, .outcomes = 1s};
  options.core.space.min_free_bytes = 8000;
  options.log.cache_bytes = std::size_t{seed % 3} * 2000;  // How far behind a follower can be before it has to fetch.
  options.cluster.scrub = {.bytes_per_second = 20'000, .shortest_rest = 500ms, .patience = 300ms};
  return options;
}

// Five nodes begin as three, which keep their short list.
void grow_from_three(std::size_t node, broker::EngineOptions& options) {
  if (node < 3 && options.cluster.peers.size() > 3) options.cluster.peers.resize(3);
}

struct Summary {
  std::size_t transactions = 0;
  std::size_t workflows = 0;
  std::size_t rocketmq_sends = 0;
  std::size_t crashes = 0;
  std::size_t elections = 0;
  std::size_t wipes = 0;
  std::size_t copies = 0;  // Of the leader's log, by a node that had fallen behind its start.
  std::size_t mendings = 0;
  std::size_t removals = 0;
  std::size_t trimmed_bytes = 0;  // While the faults lasted.

  friend bool operator==(const Summary&, const Summary&) = default;

  void add(const Summary& other) {
    for (const auto field :
         {&Summary::transactions, &Summary::workflows, &Summary::rocketmq_sends, &Summary::crashes, &Summary::elections,
          &Summary::wipes, &Summary::copies, &Summary::mendings, &Summary::removals, &Summary::trimmed_bytes})
      this->*field += other.*field;
  }
};

class Simulation {
 public:
  Simulation(std::size_t nodes, std::uint32_t seed)
      : cluster_(nodes, hurried(seed), seed, grow_from_three),
        world_{founded(cluster_, seed), Luck(seed), {}, nodes > 1 ? kLargestSkew : 0ms} {
    for (const std::string& group : groups_) {
      admin_.create_group(group, 2, 20ms, 200ms);
      admin_.attempt(ConsumerActor::subscription(group));
      admin_.reconnect();
    }
    SimConsumer(cluster_[0], watching()).leave();
    admin_.create_topic(kRocketTopic, 1);
    rocket_consumers_[0].act();
    admin_.create_group(kGrpcGroup, 1000, 20ms, 200ms);
    grpc_consumers_[0].act();
    cluster_.settle();
    rocket_producer_.drop();
  }

  Summary run() {
    for (std::size_t count = 0; count < 3600 * cluster_.size(); ++count) step();
    summary_.trimmed_bytes = raw(cluster_[0].engine().replica().state().log_start());
    summary_.transactions = world_.transcript.all().size();
    summary_.workflows = workflows_.workflows();
    summary_.rocketmq_sends = rockets_.messages();
    faults_.end();
    calm_down();
    summary_.crashes = faults_.crashes();
    summary_.elections = cluster_.elections();
    summary_.wipes = faults_.wipes();
    return summary_;
  }

 private:
  // Returns the node whose clock is ahead of the others', by which the clients go.
  static SimBroker& founded(SimCluster& cluster, std::uint32_t seed) {
    Luck luck(seed);
    for (std::size_t node = 1; node < cluster.size(); ++node)
      cluster[node].step_clock(-Duration(luck.below(kLargestSkew.count())));
    cluster.await_whole();
    return cluster[0];
  }

  [[nodiscard]] const broker::State& state() { return cluster_[cluster_.await_leader()].engine().core().state(); }

  static Membership watching() {
    return {.group = "watcher", .topic = "outcomes", .credit = 10'000, .more_topics = {"branches"}};
  }

  void step_workflows() {
    Luck& luck = world_.luck;
    ParticipantActor& participant = participants_.at(luck.below(participants_.size()));
    if (luck.one_in(40)) return luck.one_in(3) ? initiator_.drop() : participant.drop();
    luck.one_in(3) ? initiator_.act() : participant.act();
  }

  void step_rocketmq() {
    Luck& luck = world_.luck;
    RocketConsumerActor& consumer = rocket_consumers_.at(luck.below(rocket_consumers_.size()));
    const std::uint32_t roll = luck.below(100);
    if (roll < 30) return rocket_producer_.act();
    if (roll < 94) return consumer.act();
    if (roll < 96) return redrive(kRocketGroup);
    if (roll < 98) return consumer.drop();
    if (roll < 99) return consumer.restart();
    rocket_producer_.drop();
  }

  void step_grpc() {
    Luck& luck = world_.luck;
    GrpcConsumerActor& consumer = grpc_consumers_.at(luck.below(grpc_consumers_.size()));
    const std::uint32_t roll = luck.below(100);
    if (roll < 35) return grpc_producer_.act();
    if (roll < 96) return consumer.act();
    if (roll < 99) return consumer.drop();
    grpc_producer_.drop();
  }

  void step() {
    Luck& luck = world_.luck;
    // A cluster takes more steps for each commit.
    if (!luck.one_in(cluster_.size() / 2 + 1)) return faults_.run();
    if (luck.one_in(14)) return step_rocketmq();
    if (luck.one_in(16)) return step_grpc();
    if (luck.one_in(7)) return step_workflows();
    const std::uint32_t roll = luck.below(1000);
    if (roll < 690) return faults_.run();
    if (roll < 780) return producers_.at(luck.below(producers_.size())).act();
    if (roll < 900) return consumers_.at(luck.below(consumers_.size())).act();
    if (roll < 983)
      return cluster_.move_clocks(
          Duration(luck.one_in(20 * cluster_.size()) ? 400 : luck.below(cluster_.size() > 1 ? 40 : 25)));
    if (roll < 986) return producers_.at(luck.below(producers_.size())).drop();
    if (roll < 989) return consumers_.at(luck.below(consumers_.size())).drop();
    if (roll < 993) return redrive(groups_[luck.below(groups_.size())]);
    if (cluster_.size() == 1 || luck.one_in(2)) faults_.strike();
  }

  void redrive(const std::string& group) {
    if (admin_.closed()) {
      admin_.reopen();
      admin_.post(hello());
    }
    wire::Request request;
    request.mutable_redrive_dead_letters()->set_group(group);
    admin_.post(request);
  }

  [[nodiscard]] bool is_done() {
    return state().needed_bytes() == 0 && std::ranges::all_of(producers_, &ProducerActor::is_idle) &&
           rocket_producer_.is_idle() && grpc_producer_.is_idle();
  }

  void finish_workflows() {
    const auto is_busy = [this] {
      return !initiator_.is_idle() || !state().workflows().open().empty() || !workflows_.prepared().empty();
    };
    for (int round = 0; round < 5 || is_busy(); ++round) {
      if (round == 1000) throw Violation("a workflow or a prepared branch is left");
      initiator_.act();
      for (auto& participant : participants_) participant.act();
      for (auto& producer : producers_) producer.act();
      cluster_.pass(20ms);
    }
    SimConsumer watcher(cluster_[cluster_.await_leader()], watching());
    workflows_.require_complete(watcher.deliveries);
    watcher.leave();
    SimOperator(cluster_[0]).delete_group("watcher");
  }

  // With no more faults, everything must be decided, delivered, and at last expire.
  void calm_down() {
    world_.calm = true;
    finish_workflows();
    for (int round = 0; round < 1000 && (round < 5 || !is_done()); ++round) {
      for (auto& producer : producers_) producer.act();
      for (auto& consumer : consumers_) consumer.act();
      rocket_producer_.act();
      for (auto& consumer : rocket_consumers_) consumer.act();
      grpc_producer_.act();
      for (auto& consumer : grpc_consumers_) consumer.act();
      redrive(kRocketGroup);
      redrive(groups_[static_cast<std::size_t>(round) % groups_.size()]);
      cluster_.pass(round < 300 ? 20ms : 200ms);
    }
    if (!state().transactions().open().empty())
      throw Violation("left undecided: " + state().transactions().open().begin()->first.text());
    world_.transcript.require_complete(groups_);
    rockets_.require_complete();
    if (!is_done()) throw Violation("something never expires");
    summary_.removals = static_cast<std::size_t>(state().members().removed_size());
    faults_.bring_back();
    cluster_.await_whole();
    cluster_.pass(3s);
    for (std::size_t node = 0; node < cluster_.size(); ++node) look_over(cluster_[node]);
  }

  void look_over(SimBroker& node) {
    for (const std::string& warning : node.warnings) {
      const auto says_any = [&](const Strings& words) {
        return std::ranges::any_of(words, [&](const auto& word) { return warning.find(word) != std::string::npos; });
      };
      if (says_any({"has no entry", "dropped", "diverged", "data of cluster"}) ||
          (says_any({"withheld", "damaged", "new id"}) && !faults_.has_damaged()))
        throw Violation("the broker says: " + warning);
      if (says_any({"with a copy"})) ++summary_.copies;
      if (says_any({"mended it"})) ++summary_.mendings;
    }
    if (!node.has_intact_log()) throw Violation("damage is left");
    if (node.disk.segments().size() > 3) throw Violation("the log does not shrink");
  }

  Strings groups_{"quick", "slow"};
  SimCluster cluster_;
  World world_;
  Faults faults_{cluster_, world_.luck};
  SimOperator admin_{cluster_[0]};
  std::array<ProducerActor, 2> producers_{ProducerActor(world_), ProducerActor(world_)};
  std::array<ConsumerActor, 3> consumers_{ConsumerActor(world_, "quick", 1), ConsumerActor(world_, "quick", 2),
                                          ConsumerActor(world_, "slow", 4)};
  WorkflowAudit workflows_{hurried().core.retention.outcomes - world_.skew};
  InitiatorActor initiator_{world_, workflows_};
  std::array<ParticipantActor, 3> participants_{ParticipantActor(world_, workflows_, "left"),
                                                ParticipantActor(world_, workflows_, "left"),
                                                ParticipantActor(world_, workflows_, "right")};
  RocketAudit rockets_;
  RocketProducerActor rocket_producer_{world_, rockets_};
  std::array<RocketConsumerActor, 2> rocket_consumers_{RocketConsumerActor(world_, rockets_, "first"),
                                                       RocketConsumerActor(world_, rockets_, "second")};
  GrpcProducerActor grpc_producer_{world_, rockets_};
  std::array<GrpcConsumerActor, 2> grpc_consumers_{GrpcConsumerActor(world_, rockets_, std::nullopt),
                                                   GrpcConsumerActor(world_, rockets_, 150ms)};
  Summary summary_;
};

// A cluster has three nodes, or five for every fourth seed.
void simulate(bool is_cluster) {
  const char* asked = std::getenv("SIMULATOR_SEEDS");
  std::istringstream seeds(asked != nullptr ? asked : "1-200");
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  seeds >> first;
  if (!(seeds.ignore(1) >> last)) last = first;

  Summary total;
  for (std::uint32_t seed = first; seed <= last; ++seed) {
    CAPTURE(seed);
    Summary summary;
    REQUIRE_NOTHROW(summary = Simulation(is_cluster ? 3 + 2 * std::size_t{seed % 4 == 0} : 1, seed).run());
    total.add(summary);
  }
  if (asked != nullptr)
    WARN(total.transactions << " transactions, " << total.workflows << " workflows, " << total.rocketmq_sends
                            << " RocketMQ sends, " << total.crashes << " crashes, " << total.elections << " elections, "
                            << total.wipes << " wipes, " << total.copies << " copies, " << total.mendings
                            << " mendings, " << total.removals << " removals, " << total.trimmed_bytes
                            << " bytes of segments deleted");
  CHECK(total.transactions > 0);
  CHECK(total.workflows > 0);
  CHECK(total.rocketmq_sends > 0);
  if (last - first < 50) return;
  CHECK(total.trimmed_bytes > 0);
  if (is_cluster) CHECK(std::min({total.elections, total.wipes, total.copies, total.mendings, total.removals}) > 0);
}

TEST_CASE("simulator: no fault breaks a single broker's promises") { simulate(false); }
TEST_CASE("simulator: no fault breaks a cluster's promises") { simulate(true); }

TEST_CASE("simulator: a seed replays its run") {
  const std::size_t nodes = GENERATE(1U, 3U);
  CHECK(Simulation(nodes, 7).run() == Simulation(nodes, 7).run());
  CHECK_FALSE(Simulation(nodes, 7).run() == Simulation(nodes, 8).run());
}

}  // namespace
}  // namespace halfmq::test
