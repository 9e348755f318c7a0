#include <set>

#include "storage/log/format.hpp"
#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

// Leaves a little of everything that outlasts a restart.
struct History {
  explicit History(SimBroker& broker) : producer(broker) {
    SimOperator admin(broker);
    admin.create_group("stock", 2, 1h);
    admin.create_topic("gone");
    admin.delete_topic("gone");
    open = producer.prepare("orders", "open");
    presumed = producer.prepare("orders", "presumed");
    producer.answer(presumed, wire::CheckAnswer::ROLL_BACK);
    rolled_back = producer.prepare("orders", "rolled back");
    producer.roll_back(rolled_back);
    producer.send_all("orders", numbers(1, 100));

    SimConsumer consumer(broker);
    consumer.take();
    consumer.ack(numbers(3, 98));
    consumer.fail("1");
    broker.pass(59min);
    consumer.heartbeat();
    broker.pass(1min);
    consumer.take();
    consumer.fail("1");
    consumer.fail("2");
    consumer.leave();
  }

  void verify(SimBroker& broker) {
    producer.reconnect();
    SimOperator admin(broker);
    CHECK(admin.topics() == Strings{"%DLQ%stock", "RMQ_SYS_TRANS_HALF_TOPIC", "orders"});
    CHECK(admin.open_transactions() == std::vector{open});
    CHECK(admin.group("stock").subscriptions(0).retrying() == 1);
    CHECK(broker.visible("orders") == numbers(1, 100));
    CHECK(broker.visible("%DLQ%stock") == Strings{"1"});
    CHECK_THAT(producer.commit(rolled_back), Mentions("CONFLICT"));
    CHECK(producer.commit(presumed) == "ok");
    CHECK(producer.commit(open) == "ok");
    CHECK(SimConsumer(broker).drain() == Strings{"99", "100", "presumed", "open"});
  }

  SimProducer producer;
  TxnId open;
  TxnId presumed;
  TxnId rolled_back;
};

TEST_CASE("the state is the same from a checkpoint, from a replay and from a rebuild") {
  SimBroker broker(SimBroker::cramped());
  History history(broker);
  REQUIRE(broker.disk.segments().size() > 3);
  REQUIRE_FALSE(broker.disk.rows().empty());
  broker.warnings.clear();

  SECTION("a clean stop") { broker.stop_and_restart(); }
  SECTION("power loss") { broker.lose_power_and_restart(); }
  SECTION("no index") {
    broker.disk.clear();
    broker.lose_power_and_restart();
    CHECK_FALSE(broker.disk.rows().empty());  // The rebuild took checkpoints on its way.
    broker.lose_power_and_restart();
  }
  SECTION("a garbled index") {
    broker.disk.rows().at("s") = "\xff\xff";
    broker.lose_power_and_restart();
    CHECK_THAT(broker.warnings.at(0), Mentions("rebuilding"));
  }
  SECTION("the index of another log") {
    SimBroker other;
    SimProducer(other).send("foreign", "x");
    other.lose_power_and_restart();
    for (const auto& name : other.disk.list()) other.disk.lose(name);
    other.lose_power_and_restart();  // Draws a second log id, unlike the first broker's.
    SimProducer(other).send("foreign", "x");
    other.stop_and_restart();
    broker.disk.rows() = other.disk.rows();
    broker.lose_power_and_restart();
    CHECK_THAT(broker.warnings.at(0), Mentions("another log"));
  }
  history.verify(broker);
}

TEST_CASE("a restart replays only what follows the checkpoint") {
  SimBroker broker(SimBroker::cramped());
  SimProducer(broker).send_all("orders", numbers(1, 100));
  broker.disk.flip_bit(broker.disk.segments().at(1), 50);  // In a batch header, which only a replay reads.
  broker.lose_power_and_restart();
  CHECK(broker.visible("orders") == numbers(1, 100));
}

TEST_CASE("each segment opens with a snapshot of the topics and groups as they stood") {
  SimBroker broker(SimBroker::cramped());
  const History history(broker);
  broker::State replayed;
  std::size_t openings = 0;
  const auto on_batch = [&](const storage::Batch& batch, bool) {
    broker::replay(replayed, batch);
    if (!batch.opens_segment) return;
    ++openings;
    broker::State fresh;
    broker::replay(fresh, batch);
    CHECK(fresh.snapshot() == replayed.snapshot());
  };
  std::ignore = storage::recover_log(broker.disk, {}, on_batch);
  CHECK(openings == broker.disk.segments().size());
}

TEST_CASE("a checkpoint is not written before the log that it describes") {
  SimBroker broker(SimBroker::cramped());
  SimProducer producer(broker);
  producer.send("orders", "kept");
  broker.writer.pause();
  producer.post(SimProducer::send_request(producer.next_id(), {{"orders", std::string(5000, 'x')}}));
  broker.settle();
  broker.lose_power_and_restart();
  CHECK(broker.visible("orders") == Strings{"kept"});
}

TEST_CASE("what a killed broker had written but not synced is synced before it is served") {
  SimBroker broker;
  SimProducer producer(broker);
  producer.send("orders", "first");
  broker.disk.fail_after(1);  // The write reaches the page cache, and the sync never runs.
  const auto unsynced = SimProducer::send_request(producer.next_id(), {{"orders", "second"}});
  REQUIRE_THROWS_AS(producer.call(unsynced), DiskFailure);
  broker.disk.fail_after(1000);
  broker.kill_and_restart();
  producer.reconnect();
  REQUIRE(producer.attempt(unsynced) == "ok");

  broker.lose_power_and_restart();
  CHECK(broker.visible("orders") == Strings{"first", "second"});
}

TEST_CASE("a log that has lost what the index has seen stops the start") {
  SimBroker broker(SimBroker::cramped());
  SimProducer(broker).send_all("orders", numbers(1, 100));
  broker.stop_and_restart();
  const auto segments = broker.disk.segments();

  SECTION("its last segment") { broker.disk.lose(segments.back()); }
  SECTION("a segment that no replay would read") { broker.disk.lose(segments.at(1)); }
  SECTION("all of it") {
    for (const auto& name : segments) broker.disk.lose(name);
  }
  CHECK_THROWS_AS(broker.lose_power_and_restart(), storage::LogDamaged);
}

TEST_CASE("a damaged body is neither delivered nor skipped, and holds up no other") {
  SimBroker broker;
  SimProducer(broker).send_all("orders", {"before", "precious", "after"});
  broker.stop_and_restart();
  const std::string segment = broker.disk.segments().at(0);
  broker.disk.flip_bit(segment, broker.disk.contents(segment).find("precious"));
  SimConsumer consumer(broker);
  CHECK(consumer.drain() == Strings{"before", "after"});
  CHECK_THAT(broker.warnings.at(0), Mentions(segment + " is damaged at byte"));
  CHECK(SimOperator(broker).group("stock").subscriptions(0).backlog() == 1);
}

TEST_CASE("an idle broker marks its log, so that damage to the last batch is not taken for a torn tail") {
  SimBroker broker;
  SimProducer(broker).send("orders", "precious");
  broker.pass(1s);
  const std::string segment = broker.disk.segments().at(0);
  broker.disk.flip_bit(segment, broker.disk.contents(segment).find("precious"));
  CHECK_THROWS_AS(broker.lose_power_and_restart(), storage::LogDamaged);
}

TEST_CASE("with power lost at every write, three messages on two topics appear together, once, if confirmed") {
  const bool torn = GENERATE(false, true);
  const std::string padding(300, '.');
  bool finished = false;
  for (int writes = 0; !finished; ++writes) {
    CAPTURE(torn, writes);
    std::mt19937 luck(static_cast<unsigned>(writes));
    SimBroker broker(SimBroker::cramped());
    SimProducer producer(broker);
    std::vector<TxnId> begun;
    std::set<TxnId> prepared;
    std::set<TxnId> committed;

    broker.disk.fail_after(writes);
    try {
      for (const auto& name : numbers(1, 8)) {
        const TxnId txn = begun.emplace_back(producer.next_id());
        producer.call(producer.prepare_request(txn, {{"a", name + padding}, {"b", name}, {"a", name}}));
        prepared.insert(txn);
        producer.commit(txn);
        committed.insert(txn);
      }
      finished = true;
    } catch (const DiskFailure&) {
      broker.disk.lose_power(torn ? &luck : nullptr);
      broker.disk.fail_after(writes % 4);  // And again, during the recovery.
    }
    try {
      broker.kill_and_restart();
    } catch (const DiskFailure&) {
      INFO("the recovery was cut short too");
    }
    broker.lose_power_and_restart(torn ? &luck : nullptr);

    Strings in_a;
    Strings in_b;
    SimOperator admin(broker);
    for (const TxnId txn : begun) {
      const auto state = admin.transaction(txn).state();
      if (prepared.contains(txn)) CHECK(state != wire::NOT_STORED);
      if (committed.contains(txn)) CHECK(state == wire::COMMITTED);
      if (state != wire::COMMITTED) continue;
      in_b.push_back(std::to_string(txn.sequence));
      in_a.insert(in_a.end(), {in_b.back() + padding, in_b.back()});
    }
    REQUIRE(broker.visible("a") == in_a);
    REQUIRE(broker.visible("b") == in_b);
  }
}

}  // namespace
}  // namespace halfmq::test
