// Runs the real core and storage under random work and faults. A seed replays a run exactly.
//
// SIMULATOR_SEEDS=FIRST-LAST chooses the seeds.
#include <cstdlib>

#include "tests/simulator/rocketmq_actors.hpp"
#include "tests/simulator/workflow_actors.hpp"

namespace halfmq::test {
namespace {

constexpr int kSteps = 3600;

broker::EngineOptions hurried() {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.checks = {.first_check_after = 100ms, .interval = 50ms, .timeout = 200ms};
  options.core.retention = {.messages = 300ms, .outcomes = 1s};
  options.core.space.min_free_bytes = 8000;
  return options;
}

struct Summary {
  std::size_t transactions = 0;
  std::size_t workflows = 0;
  std::size_t rocketmq_sends = 0;
  std::size_t crashes = 0;
  std::uint64_t trimmed_bytes = 0;  // While the faults lasted.

  friend bool operator==(const Summary&, const Summary&) = default;
};

class Simulation {
 public:
  explicit Simulation(std::uint32_t seed) : world_{sim_, Luck(seed), {}} {
    for (const std::string& group : groups_) {
      admin_.create_group(group, 2, 20ms, 200ms);
      admin_.attempt(ConsumerActor::subscription(group));
      admin_.reconnect();
    }
    SimConsumer(sim_, watching()).leave();
    admin_.create_topic(kRocketTopic, 1);
    rocket_consumers_[0].act();
    sim_.settle();
    rocket_producer_.drop();
  }

  Summary run() {
    for (int count = 0; count < kSteps; ++count) {
      try {
        step();
      } catch (const DiskFailure&) {
        crash();
      }
    }
    summary_.trimmed_bytes = raw(sim_.engine().core().state().log_start());
    summary_.transactions = world_.transcript.all().size();
    summary_.workflows = workflows_.workflows();
    summary_.rocketmq_sends = rockets_.messages();
    crash();
    calm_down();
    return summary_;
  }

 private:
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

  void step() {
    Luck& luck = world_.luck;
    if (luck.one_in(14)) return step_rocketmq();
    if (luck.one_in(7)) return step_workflows();
    const std::uint32_t roll = luck.below(1000);
    if (roll < 700) return sim_.step(luck.below(1000));
    if (roll < 790) return producers_.at(luck.below(producers_.size())).act();
    if (roll < 910) return consumers_.at(luck.below(consumers_.size())).act();
    if (roll < 911) return sim_.replace_leader();
    if (roll < 984) return sim_.move_clock(Duration(luck.one_in(20) ? 400 : luck.below(25)));
    if (roll < 987) return producers_.at(luck.below(producers_.size())).drop();
    if (roll < 990) return consumers_.at(luck.below(consumers_.size())).drop();
    if (roll < 994) return redrive(groups_[luck.below(groups_.size())]);
    // Somebody else fills the disk, or frees it.
    if (roll < 997)
      return void(sim_.disk.capacity = sim_.disk.used_bytes() + (luck.one_in(3) ? luck.below(12'000) : 10'000'000));
    roll < 999 ? sim_.disk.fail_after(static_cast<int>(luck.below(8))) : crash();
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

  void crash() {
    Luck& luck = world_.luck;
    sim_.disk.capacity = UINT32_MAX;
    for (;; ++summary_.crashes) {
      luck.one_in(4) ? sim_.disk.heal() : sim_.disk.lose_power(&luck.engine());
      if (luck.one_in(3)) sim_.disk.clear();
      if (luck.one_in(4)) sim_.disk.fail_after(static_cast<int>(luck.below(6)));
      try {
        sim_.kill_and_restart();
        ++summary_.crashes;
        return sim_.disk.heal();
      } catch (const DiskFailure&) {
        continue;
      }
    }
  }

  [[nodiscard]] bool is_done() {
    const broker::State& state = sim_.engine().core().state();
    return state.needed_bytes() == 0 && std::ranges::all_of(producers_, &ProducerActor::is_idle) &&
           rocket_producer_.is_idle();
  }

  void finish_workflows() {
    const auto is_busy = [this] {
      return !initiator_.is_idle() || !sim_.engine().core().state().workflows().open().empty() ||
             !workflows_.prepared().empty();
    };
    for (int round = 0; round < 5 || is_busy(); ++round) {
      if (round == 1000) throw Violation("a workflow or a prepared branch is left");
      initiator_.act();
      for (auto& participant : participants_) participant.act();
      for (auto& producer : producers_) producer.act();
      sim_.pass(20ms);
    }
    SimConsumer watcher(sim_, watching());
    workflows_.require_complete(watcher.deliveries);
    watcher.leave();
    SimOperator(sim_).delete_group("watcher");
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
      redrive(kRocketGroup);
      redrive(groups_[static_cast<std::size_t>(round) % groups_.size()]);
      sim_.pass(round < 300 ? 20ms : 200ms);
    }
    const broker::State& state = sim_.engine().core().state();
    if (!state.transactions().open().empty())
      throw Violation("left undecided: " + state.transactions().open().begin()->first.text());
    world_.transcript.require_complete(groups_);
    rockets_.require_complete();
    if (!is_done()) throw Violation("something never expires");
    for (const std::string& warning : sim_.warnings) {
      for (const char* bad : {"withheld", "damaged", "has no entry", "dropped"}) {
        if (warning.find(bad) != std::string::npos) throw Violation("the broker says: " + warning);
      }
    }
    sim_.pass(2s);
    if (sim_.disk.segments().size() > 3) throw Violation("the log does not shrink");
  }

  Strings groups_{"quick", "slow"};
  SimBroker sim_{hurried()};
  World world_;
  SimOperator admin_{sim_};
  std::array<ProducerActor, 2> producers_{ProducerActor(world_), ProducerActor(world_)};
  std::array<ConsumerActor, 3> consumers_{ConsumerActor(world_, "quick", 1), ConsumerActor(world_, "quick", 2),
                                          ConsumerActor(world_, "slow", 4)};
  WorkflowAudit workflows_{hurried().core.retention.outcomes};
  InitiatorActor initiator_{world_, workflows_};
  std::array<ParticipantActor, 3> participants_{ParticipantActor(world_, workflows_, "left"),
                                                ParticipantActor(world_, workflows_, "left"),
                                                ParticipantActor(world_, workflows_, "right")};
  RocketAudit rockets_;
  RocketProducerActor rocket_producer_{world_, rockets_};
  std::array<RocketConsumerActor, 2> rocket_consumers_{RocketConsumerActor(world_, rockets_, "first"),
                                                       RocketConsumerActor(world_, rockets_, "second")};
  Summary summary_;
};

TEST_CASE("simulator: no fault breaks a promise") {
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
    REQUIRE_NOTHROW(summary = Simulation(seed).run());
    total = {total.transactions + summary.transactions, total.workflows + summary.workflows,
             total.rocketmq_sends + summary.rocketmq_sends, total.crashes + summary.crashes,
             total.trimmed_bytes + summary.trimmed_bytes};
  }
  if (asked != nullptr)
    WARN(total.transactions << " transactions, " << total.workflows << " workflows, " << total.rocketmq_sends
                            << " RocketMQ sends, " << total.crashes << " crashes, " << total.trimmed_bytes
                            << " bytes of segments deleted");
  CHECK(total.transactions > 0);
  CHECK(total.workflows > 0);
  CHECK(total.rocketmq_sends > 0);
  CHECK((last - first < 10 || total.trimmed_bytes > 0));
}

TEST_CASE("simulator: a seed replays its run") {
  CHECK(Simulation(7).run() == Simulation(7).run());
  CHECK_FALSE(Simulation(7).run() == Simulation(8).run());
}

}  // namespace
}  // namespace halfmq::test
