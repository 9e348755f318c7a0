// Damage that nothing reads at the start.
#include "broker/repair/verify.hpp"
#include "tests/support/sim_clients.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("a log that has lost its newest segments does not start, and does not verify") {
  SimBroker sim({.log = {.segment_bytes = 2048}});
  SimProducer(sim).send_all("orders", numbers(1, 100));
  sim.lose_power_and_restart();
  const Strings segments = sim.disk.segments();
  const std::size_t kept = GENERATE_COPY(segments.size() - 1, 1U, 0U);
  for (std::size_t lost = kept; lost < segments.size(); ++lost) sim.disk.lose(segments[lost]);

  CHECK_THAT(broker::verify({sim.disk, sim.disk}).survey.damage.at(0).description,
             Mentions(segments.back() + " is missing"));
  CHECK_THROWS_WITH(sim.kill_and_restart(), Mentions(segments.back() + " is missing"));
}

TEST_CASE("a copy whose log has zeros where the index has seen batches does not start") {
  SimBroker sim({.checkpoints = {.log_bytes = 700}});
  SimProducer producer(sim);
  const std::string segment = sim.disk.segments().at(0);
  producer.send_all("orders", numbers(1, 10));
  const std::size_t copied_to = raw(sim.engine().log().synced());
  producer.send_all("orders", numbers(11, 50));
  std::string copy = sim.disk.contents(segment);

  SECTION("up to its end") { std::fill(copy.begin() + static_cast<std::ptrdiff_t>(copied_to), copy.end(), '\0'); }
  SECTION("until the writer overtook the copy") { copy.replace(copied_to, 200, 200, '\0'); }
  sim.disk.overwrite(segment, copy);
  CHECK_THROWS_WITH(sim.kill_and_restart(), Mentions(segment));
}

TEST_CASE("a copy of the index that lacks one checkpoint is rebuilt") {
  SimBroker sim(SimBroker::cramped());
  SimProducer producer(sim);
  producer.send_all("noise", numbers(1, 20));
  const auto early = sim.disk.rows();
  const TxnId open = producer.prepare("orders", "open");
  producer.send_all("noise", numbers(1, 20));
  const auto middle = sim.disk.rows();
  producer.send_all("noise", numbers(1, 20));

  // What was written and deleted between the first two is undone.
  auto& rows = sim.disk.rows();
  std::erase_if(rows, [&](const auto& row) { return middle.contains(row.first) && !early.contains(row.first); });
  rows.insert(early.begin(), early.end());
  sim.kill_and_restart();
  CHECK(SimOperator(sim).open_transactions() == std::vector{open});
}

TEST_CASE("damaged messages use up no credit, and stay unsettled while the rest flows") {
  SimBroker sim;
  SimProducer producer(sim);
  producer.send_all("orders", {"<1>", "<2>", "<3>"});
  producer.send("orders", "<first of its key>", "key");
  producer.send("orders", "second of its key", "key");
  producer.send("orders", "intact");
  sim.stop_and_restart();
  const std::string segment = sim.disk.segments().at(0);
  const std::string whole = sim.disk.contents(segment);
  for (const auto* body : {"<1>", "<2>", "<3>", "<first of its key>"}) sim.disk.flip_bit(segment, whole.find(body));

  SimConsumer consumer(sim, {.credit = 2, .lease = 1h});
  CHECK(consumer.drain() == Strings{"intact"});
  CHECK(SimOperator(sim).group("stock").subscriptions(0).backlog() == 5);

  sim.disk.overwrite(segment, whole + sim.disk.contents(segment).substr(whole.size()));
  sim.pass(10min);
  CHECK(consumer.deliveries.at(0).attempt() == 1);
  CHECK(consumer.drain().size() == 5);
}

}  // namespace
}  // namespace halfmq::test
