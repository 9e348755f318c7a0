#include <list>
#include <random>

#include "tests/support/real.hpp"

namespace halfmq::test {
namespace {

Receiver read_inputs(const ConnectionOptions& connection) {
  return Receiver::subscribe({.connection = connection, .group = "stock", .topics = {"orders"}}).value();
}

TEST_CASE("an open batch hides its messages and holds up no others, and can be used again") {
  const BrokerProcess broker;
  auto producer = Producer::connect({.connection = to(broker)}).value();
  auto batch = producer.batch();
  batch.send({.topic = "orders", .body = "rolled back", .ordering_key = "17"});
  producer.send({.topic = "orders", .body = "plain", .ordering_key = "17"}).value();
  CHECK(visible(broker, "orders") == Strings{"plain"});
  batch.roll_back();
  CHECK(batch.commit().ok());

  batch.send({.topic = "orders", .body = "first"});
  batch.send({.topic = "refunds", .body = "second"});
  const TransactionId id = batch.commit().value();
  CHECK(visible(broker, "orders") == Strings{"plain", "first"});
  CHECK(admin_of(broker).trace({id, 1})->message.value_or(Message{}).body == "second");
}

TEST_CASE("a batch that is past a limit stores nothing, and costs its inputs an attempt") {
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.first_delay = 1ms}}).value();
  send_all(broker, "orders", {"input"});
  auto receiver = read_inputs(to(broker));
  auto producer = Producer::connect({.connection = to(broker)}).value();
  auto batch = producer.batch();
  batch.acknowledge(receiver.receive(kPatience).value());
  const auto [count, bytes] = GENERATE(table<int, std::size_t>({{10'002, 1}, {6, 4 << 20}}));
  for (int sent = 0; sent < count; ++sent) batch.send({.topic = "results", .body = std::string(bytes, 'x')});

  CHECK(batch.commit().error().code == ErrorCode::too_large);
  CHECK(visible(broker, "results").empty());
  CHECK(receiver.receive(kPatience)->message().attempt == 2);
}

TEST_CASE("a batch whose input has gone to another consumer is refused") {
  const BrokerProcess broker;
  send_all(broker, "orders", {"input"});
  Proxy proxy(broker.address());
  auto cut_off = read_inputs(to(proxy.address()));
  auto producer = Producer::connect({.connection = to(broker)}).value();
  const auto transform = [&](Delivery& input, const std::string& output) {
    auto batch = producer.batch();
    batch.send({.topic = "results", .body = output});
    batch.acknowledge(std::move(input));
    return batch.commit();
  };
  auto stale = cut_off.receive(kPatience).value();
  proxy.cut();
  auto successor = read_inputs(to(broker));
  auto fresh = successor.receive(kPatience).value();

  CHECK(transform(stale, "stale").error().code == ErrorCode::lease_lost);
  CHECK(transform(fresh, "fresh").ok());
  CHECK(visible(broker, "results") == Strings{"fresh"});
  CHECK(progress(broker, "stock").backlog == 0);
  proxy.cut(false);
}

TEST_CASE("a fenced producer stays fenced after a restart, and its inputs come back at no cost") {
  BrokerProcess broker;
  send_all(broker, "orders", {"input"});
  const ProducerOptions options{.connection = to(broker), .transactional_id = "ledger"};
  auto older = Producer::connect(options).value();
  Producer::connect(options).value().close();
  broker.stop(SIGKILL);
  broker.start();

  auto receiver = read_inputs(to(broker));
  auto batch = older.batch();
  batch.acknowledge(receiver.receive(kPatience).value());
  CHECK(batch.commit().error().code == ErrorCode::fenced);
  CHECK(older.send({.topic = "results"}).error().code == ErrorCode::fenced);
  CHECK(receiver.receive(kPatience)->message().attempt == 1);

  broker.stop(SIGKILL);
  std::filesystem::remove_all(broker.data_dir());
  broker.start();
  CHECK(older.send({.topic = "results"}).error().code == ErrorCode::fenced);
}

TEST_CASE("a producer that was cut off until the broker forgot it does not fence its successor") {
  const BrokerProcess broker({"--keep-outcomes", "1s", "--retention", "1s"});
  Proxy proxy(broker.address());
  auto older = Producer::connect({.connection = to(proxy.address()), .transactional_id = "ledger"}).value();
  const std::uint64_t instance = older.send({.topic = "results"})->transaction.instance;
  proxy.cut();
  auto newer = Producer::connect({.connection = to(broker), .transactional_id = "ledger"}).value();
  REQUIRE(wait_until([&] { return newer.outcome({instance, 99}).error().code == ErrorCode::forgotten; }));

  proxy.cut(false);
  Status sent;
  REQUIRE(wait_until([&] {
    sent = Status(older.send({.topic = "results"}));
    return sent || sent.error().code != ErrorCode::forgotten;
  }));
  REQUIRE_FALSE(sent.ok());
  CHECK(sent.error().code == ErrorCode::fenced);
  CHECK(newer.send({.topic = "results"}).ok());
}

TEST_CASE("a pipeline yields each output once, though it, its twin and the broker are killed at random") {
  BrokerProcess broker;
  admin_of(broker).create_group("squarer", {.retry = {.max_attempts = 1000}}).value();
  constexpr int kInputs = 20'000;
  send_all(broker, "numbers", numbers(1, kInputs));
  const auto left = [&] { return progress(broker, "squarer"); };
  const Strings command{harness::sibling_program("halfmq-example-relay"), broker.address()};
  // Those that are not killed run on until they learn that they have been fenced. The last to claim survives.
  std::list<Process> relays;
  relays.emplace_back(command);

  std::mt19937 random(1);
  for (std::uint64_t next = kInputs - 500; next > 1000; next -= 300 + random() % 700) {
    REQUIRE(wait_until([&] { return left().consumers > 0 && left().backlog <= next; }));
    const auto victim = random() % 3;
    if (victim == 0) {
      relays.clear();
    } else if (victim == 1) {
      broker.stop(SIGKILL);
      broker.start();
    }
    relays.emplace_back(command);
  }
  REQUIRE(wait_until([&] { return left().backlog == 0; }));

  Strings squares;
  for (long long input = 1; input <= kInputs; ++input) squares.push_back(std::to_string(input * input));
  CHECK(sorted(visible(broker, "squares")) == sorted(squares));
}

}  // namespace
}  // namespace halfmq::test
