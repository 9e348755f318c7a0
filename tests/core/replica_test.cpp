// A replica that has no leader, and is fed another node's log.
#include "storage/log/segment_reader.hpp"
#include "tests/support/sim_rocketmq.hpp"
#include "tests/support/sim_workflows.hpp"

namespace halfmq::test {
namespace {

class Follower final : private broker::Host {
 public:
  // Applies the batches that the source has committed since the last call.
  void catch_up(SimBroker& source) {
    storage::read_batches(source.disk, replica_.committed().position, source.engine().replica().committed().position,
                          [this](const storage::Batch& batch) {
                            replica_.add(batch);
                            replica_.write();
                            replica_.commit(batch.entry.id.index);
                            settle();
                          });
  }

  void settle() {
    do {
      replica_.collect_garbage(replica_.state().uptime());
      replica_.advance();
    } while (worker_.step());
  }

  [[nodiscard]] const broker::State& state() const { return replica_.state(); }

 private:
  [[nodiscard]] broker::Time wall_time() const override { return {}; }
  [[nodiscard]] Duration elapsed() const override { return {}; }
  std::uint64_t random() override { return 17; }
  void warn(const std::string& line) override { FAIL(line); }

  SimDisk disk_;
  SimWorker worker_;
  broker::Replica replica_{{disk_, disk_},
                           {worker_, worker_, worker_},
                           *this,
                           {.checkpoints = SimBroker::cramped().checkpoints},
                           broker::Recovered()};
};

// All of the state, with the position of each message's bytes. `load` has the missing pages loaded.
Strings describe(const broker::State& state, const std::function<void()>& load) {
  Strings lines{state.snapshot(), std::to_string(state.delay_queue().size()),
                std::to_string(state.ordering_queue().waiting_messages())};
  for (const auto& [id, txn] : state.transactions().open())
    lines.push_back(id.text() + " at " + std::to_string(raw(txn.messages.front().content.position)));
  for (const auto& [serial, open] : state.workflows().open()) lines.push_back(open.workflow.SerializeAsString());
  for (const auto& [name, topic] : state.topics().all()) {
    for (const broker::Queue& queue : topic.queues) {
      for (auto at = topic.gone.first_absent_from(queue.begin()); at < queue.end();
           at = topic.gone.first_absent_from(after(at))) {
        while (!state.topics().entry(at)) load();
        const broker::Entry entry = state.topics().entry(at).value_or(broker::Entry{});
        lines.push_back(entry.id().text() + " at " + std::to_string(raw(entry.content.position)));
      }
    }
  }
  return lines;
}

TEST_CASE("a bare replica that is fed a leader's log has the leader's state, also across compaction") {
  broker::EngineOptions options = SimBroker::cramped();
  options.core.retention = {.messages = 500ms, .outcomes = 1s};
  SimBroker sim(options);
  Follower follower;
  SimProducer producer(sim);
  SimConsumer consumer(sim, {.group = "stock", .topic = "orders"});
  SimConsumer(sim, {.group = "absent", .topic = "kept"}).leave();
  SimRocketMq rocketmq(sim);
  SimInitiator initiator(sim);

  for (const std::string& round : numbers(1, 40)) {
    producer.send("orders", round + std::string(600, '.'));
    consumer.drain();
    if (round.ends_with('1')) {
      producer.send("kept", round);
      rocketmq.half("undecided", round);
      rocketmq.send("later", {{"DELAY", "18"}});
      initiator.ask(workflow_call::start(round, Workflow::SAGA, {"shop/a"}));
    }
    follower.catch_up(sim);
    sim.pass(100ms);
    follower.catch_up(sim);
    const Strings expected = describe(sim.engine().core().state(), [&] { sim.settle(); });
    REQUIRE(describe(follower.state(), [&] { follower.settle(); }) == expected);
  }
  CHECK(follower.state().log_start() > storage::Position{});
}

}  // namespace
}  // namespace halfmq::test
