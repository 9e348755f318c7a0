// The memory that connections take together, and the work of one turn.
#include <list>

#include "tests/support/sim_rocketmq.hpp"

namespace halfmq::test {
namespace {

constexpr std::size_t kLargeBody = 3 * wire::kMiB;

std::size_t buffered(SimBroker& sim) {
  return sim.engine().budget().input.used() + sim.engine().budget().output.used();
}

TEST_CASE("a large body is in memory once, however many consumers of either protocol it is on its way to") {
  SimBroker sim({.log = {.cache_bytes = GENERATE(0U, 8U) * wire::kMiB}});
  std::list<SimConsumer> consumers;
  for (const std::string& group : numbers(1, 20))
    consumers.emplace_back(sim, Membership{.group = group}).set_reading(false);
  SimRocketMq puller(sim);
  puller.join();
  const int pull = puller.post_pull(0);
  puller.set_reading(false);
  const std::string body(kLargeBody, 'x');
  SimProducer(sim).send("orders", body);
  CHECK(buffered(sim) > kLargeBody);
  CHECK(buffered(sim) < kLargeBody + wire::kMiB);

  puller.set_reading(true);
  for (SimConsumer& consumer : consumers) consumer.set_reading(true);
  sim.settle();
  for (SimConsumer& consumer : consumers) CHECK((consumer.take() == Strings{body}));
  CHECK((puller.answer_to(pull)->bodies() == Strings{body}));
  CHECK(buffered(sim) == 0);
}

TEST_CASE("consumers that stop reading stay within the budget, hold up no producer, and lose nothing") {
  SimBroker sim({.buffer_bytes = 32 * wire::kMiB});
  std::list<SimConsumer> consumers;
  for (int count = 0; count < 10; ++count) consumers.emplace_back(sim).set_reading(false);
  SimProducer producer(sim);
  for (const std::string& number : numbers(10, 29)) producer.send("orders", number + std::string(kLargeBody, 'x'));
  CHECK(buffered(sim) < 16 * wire::kMiB + 2 * kLargeBody);

  std::size_t received = 0;
  for (SimConsumer& consumer : consumers) consumer.set_reading(true);
  for (int round = 0; round < 20; ++round) {
    for (SimConsumer& consumer : consumers) received += consumer.drain().size();
  }
  CHECK(received == 20);
}

TEST_CASE("a consumer that gives memory back takes no more before those that wait, and a check waits its turn") {
  SimBroker sim({.buffer_bytes = 5 * wire::kMiB});
  SimProducer producer(sim);
  for (int count = 0; count < 12; ++count) producer.send("orders", std::string(kLargeBody, 'x'));
  SimOperator admin(sim);
  admin.create_group("late", 3);
  admin.update_group("late", [](auto& settings) { settings.set_paused(true); });
  SimConsumer late(sim, Membership{.group = "late"});
  admin.create_group("stock", 3);
  admin.update_group("stock", [](auto& settings) { settings.set_paused(true); });
  SimConsumer eager(sim);
  for (SimConsumer* consumer : {&late, &eager}) consumer->set_reading(false);
  for (const auto* group : {"stock", "late"})
    admin.update_group(group, [](auto& settings) { settings.set_paused(false); });
  const TxnId open = producer.prepare("payments", "open");
  sim.pass(6s);
  CHECK(admin.transaction(open).checks() == 0);

  eager.set_reading(true);
  CHECK(eager.take().size() < 6);
  CHECK(admin.group("late").subscriptions(0).in_flight() > 0);
  late.set_reading(true);
  sim.settle();
  CHECK(producer.take_checks() == std::vector{open});
}

TEST_CASE("producers that have gone idle do not keep others from sending") {
  SimBroker sim({.buffer_bytes = 16 * wire::kMiB});
  std::list<SimProducer> producers;
  for (int count = 0; count < 20; ++count) producers.emplace_back(sim).send("orders", std::string(250'000, 'x'));
  SimProducer(sim).send("orders", std::string(kLargeBody, 'x'));
  CHECK(sim.visible("orders").size() == 21);
}

TEST_CASE("large sends are read only as the budget has room") {
  SimBroker sim({.buffer_bytes = 64 * wire::kMiB});
  std::list<std::pair<SimProducer, std::uint64_t>> producers;
  for (int count = 0; count < 12; ++count)
    producers.emplace_back(std::piecewise_construct, std::forward_as_tuple(sim), std::tuple(0U));
  SimOperator admin(sim);
  sim.writer.pause();
  for (auto& [producer, call] : producers)
    call = producer.post(SimProducer::send_request(producer.next_id(), {{"orders", std::string(kLargeBody, 'x')}}));
  sim.settle();
  CHECK(buffered(sim) < 17 * wire::kMiB);

  sim.writer.pause(false);
  sim.settle();
  CHECK(admin.topic("orders").queue_sizes(0) == 3);
  for (auto& [producer, call] : producers) CHECK(producer.answer_to(call)->has_done());
}

TEST_CASE("a frame may be small before Hello, and may not decode to many times its size afterwards") {
  SimBroker sim;
  SimConnection client(sim);
  const bool greets = GENERATE(true, false);
  if (greets) client.call(hello());
  // A call number, and a send of four million empty messages.
  std::string frame = "\x08\x01\x22\x80\x80\x80\x04";
  while (frame.size() < 7 + 8 * wire::kMiB) frame.append("\x12\0", 2);
  client.write(big_endian(frame.size(), 4) + frame);
  sim.settle();
  CHECK_THAT(client.goodbye, Mentions(greets ? "more fields" : "the limit is 65536"));
}

TEST_CASE("the largest transaction with the most keys and properties is within the limit on decoding") {
  SimBroker sim;
  SimProducer producer(sim);
  wire::Request request =
      SimProducer::send_request(producer.next_id(), std::vector<Outgoing>(10'000, {"orders", "x", "key", {}, "tag"}));
  for (auto& message : *request.mutable_send()->mutable_messages()) {
    for (const std::string& name : numbers(1, 20)) {
      auto& property = *message.mutable_content()->add_properties();
      property.set_name(name);
      property.set_value(name);
    }
  }
  CHECK(producer.attempt(request) == "ok");
  producer.next_id().copy_to(*request.mutable_send()->mutable_id());
  request.mutable_send()->mutable_messages(0)->mutable_content()->add_keys("one too many");
  CHECK_THAT(producer.attempt(request), Mentions("TOO_LARGE") && Mentions("keys and properties"));
}

TEST_CASE("what falls due together is spread over turns") {
  SimBroker sim;
  SimOperator(sim).create_topic("orders", 1);
  std::list<SimConsumer> consumers;
  for (const std::string& group : numbers(1, 4))
    consumers.emplace_back(sim, Membership{.group = group, .credit = 10'000});
  SimProducer producer(sim);
  producer.post(SimProducer::send_request(producer.next_id(), std::vector<Outgoing>(10'000, {"orders", "x"})));

  std::uint64_t most = 0;
  const auto deliveries = [&] {
    return sim.engine().core().admin().traffic.total(broker::Traffic::Flow::delivered).messages;
  };
  for (std::size_t step = 0; step < 10'000 && deliveries() < 40'000; ++step) {
    const std::uint64_t before = deliveries();
    sim.step(step);
    most = std::max(most, deliveries() - before);
  }
  CHECK(deliveries() == 40'000);
  CHECK(most <= 10'000);
}

}  // namespace
}  // namespace halfmq::test
