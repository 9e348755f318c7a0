#include <atomic>
#include <future>
#include <thread>

#include "tests/support/real.hpp"

namespace halfmq::test {
namespace {

ConsumerOptions stock(const BrokerProcess& broker) {
  return {.connection = to(broker), .group = "stock", .topics = {"orders"}};
}

TEST_CASE("handlers run as many at once as the concurrency, and no more") {
  const BrokerProcess broker;
  send_all(broker, "orders", numbers(1, 12));
  auto options = stock(broker);
  options.concurrency = 4;
  std::atomic<int> running = 0;
  std::atomic<bool> filled = false;
  Collected levels;
  auto consumer = Consumer::subscribe(options, [&](const ReceivedMessage&) {
    const int level = ++running;
    if (level == 4) filled = true;
    std::ignore = wait_until([&] { return filled.load(); });
    --running;
    levels.add(std::to_string(level));
  });
  CHECK(sorted(levels.await(12)).back() == "4");
}

TEST_CASE("a handler that throws is retried, and its message ends as a dead letter") {
  BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 3, .first_delay = 10ms}}).value();
  send_all(broker, "orders", {"poison", "fine"});
  Collected seen;
  auto consumer = Consumer::subscribe(stock(broker), [&](const ReceivedMessage& message) {
    seen.add(message.body + " " + std::to_string(message.attempt));
    if (message.body == "poison") throw std::runtime_error("cannot\nparse");
  });
  REQUIRE(wait_until([&] { return progress(broker, "stock").backlog == 0; }));

  CHECK(sorted(seen.get()) == Strings{"fine 1", "poison 1", "poison 2", "poison 3"});
  CHECK(visible(broker, "%DLQ%stock") == Strings{"poison"});
  log_with(broker, R"('cannot\x0aparse')");
}

TEST_CASE("a message that is held for longer than the lease is delivered once") {
  const BrokerProcess broker;
  send_all(broker, "orders", {"slow"});
  auto options = stock(broker);
  options.lease = kBriefPatience;
  auto holder = Receiver::subscribe(options).value();
  auto delivery = holder.receive(kPatience).value();

  CHECK(Receiver::subscribe(stock(broker))->receive(options.lease + 2s).error().code == ErrorCode::timed_out);
  CHECK(delivery.ack().ok());
  CHECK(progress(broker, "stock").backlog == 0);
}

TEST_CASE("a frozen process loses its lease, and rejoins when it wakes") {
  const BrokerProcess broker;
  Process frozen({harness::sibling_program("halfmq"), "--server", broker.address(), kPatientCli, "consume", "orders",
                  "--group", "stock", "--lease", "200ms"});
  REQUIRE(wait_until([&] { return progress(broker, "stock").consumers == 1; }));
  frozen.signal(SIGSTOP);
  send_all(broker, "orders", {"contested"});
  {
    auto successor = Receiver::subscribe(stock(broker)).value();
    auto delivery = successor.receive(kPatience).value();
    frozen.signal(SIGCONT);
    REQUIRE(wait_until([&] { return progress(broker, "stock").consumers == 2; }));
    CHECK(progress(broker, "stock").backlog == 1);
    CHECK(delivery.ack().ok());
  }
  send_all(broker, "orders", {"later"});
  CHECK(wait_until([&] { return frozen.output().ends_with("later\n"); }));
}

TEST_CASE("an acknowledgement for a message that went to another consumer fails with lease_lost") {
  const BrokerProcess broker;
  Proxy proxy(broker.address());
  send_all(broker, "orders", {"contested"});
  auto options = stock(broker);
  options.connection = to(proxy.address());
  auto cut_off = Receiver::subscribe(options).value();
  auto stale = cut_off.receive(kPatience).value();
  proxy.cut();
  auto successor = Receiver::subscribe(stock(broker)).value();
  auto fresh = successor.receive(kPatience).value();
  proxy.cut(false);

  CHECK(stale.ack().error().code == ErrorCode::lease_lost);
  CHECK(fresh.message().attempt == 2);
  CHECK(fresh.ack().ok());
}

TEST_CASE("of 100 messages all but the third are acknowledged, and only it returns after both sides restart") {
  BrokerProcess broker;
  send_all(broker, "orders", numbers(1, 100));
  {
    auto receiver = Receiver::subscribe(stock(broker)).value();
    std::vector<Delivery> unsettled;
    for (int i = 1; i <= 100; ++i) {
      auto delivery = receiver.receive(kPatience).value();
      i == 3 ? unsettled.push_back(std::move(delivery)) : delivery.ack_async();
    }
    REQUIRE(receiver.flush().ok());
    broker.stop(SIGKILL);
    std::ignore = receiver.close();
  }
  broker.start();
  CHECK(progress(broker, "stock").backlog == 1);
  CHECK(Receiver::subscribe(stock(broker))->receive(kPatience)->message().body == "3");
}

TEST_CASE("work that spans a restart of the broker is not started a second time") {
  BrokerProcess broker;
  send_all(broker, "orders", {"slow"});
  auto receiver = Receiver::subscribe(stock(broker)).value();
  auto delivery = receiver.receive(kPatience).value();
  broker.stop(SIGKILL);
  CHECK(wait_until([&] { return receiver.receive(1ms).error().code == ErrorCode::unavailable; }));
  broker.start();
  send_all(broker, "orders", {"next"});

  auto next = receiver.receive(kPatience).value();
  CHECK(next.message().body == "next");
  CHECK(delivery.ack().ok());
  CHECK(progress(broker, "stock").backlog == 1);
}

TEST_CASE("a delivery that is dropped unsettled comes back") {
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.first_delay = 1ms}}).value();
  send_all(broker, "orders", {"dropped"});
  auto receiver = Receiver::subscribe(stock(broker)).value();
  CHECK(receiver.receive(kPatience)->message().attempt == 1);
  auto again = receiver.receive(kPatience).value();
  CHECK(again.message().attempt == 2);
  CHECK(again.ack().ok());
  CHECK(again.ack().error().code == ErrorCode::invalid);
}

TEST_CASE("closing lets the running handler finish, and gives the rest back at no cost") {
  const BrokerProcess broker;
  send_all(broker, "orders", numbers(1, 1000));
  Collected handled;
  auto consumer = Consumer::subscribe(stock(broker), [&](const ReceivedMessage& message) {
                    handled.add(message.body);
                    std::this_thread::sleep_for(20ms);  // The work that close() finds under way.
                  }).value();
  handled.await(1);
  REQUIRE(consumer.close().ok());

  const std::size_t done = handled.get().size();
  const auto left = progress(broker, "stock");
  CHECK(left.backlog == 1000 - done);
  CHECK(left.consumers == 0);
  CHECK(left.retrying == 0);
}

TEST_CASE("a subscription that cannot work fails at once with the reason") {
  const BrokerProcess broker;
  auto options = stock(broker);
  options.topics = {"RMQ_SYS_TRANS_HALF_TOPIC"};
  CHECK_THAT(Receiver::subscribe(options).error().message, Mentions("system topic"));
  options.concurrency = 0;
  CHECK_THAT(Receiver::subscribe(options).error().message, Mentions("concurrency"));
  CHECK_THROWS_AS(Receiver::subscribe(options).value(), Exception);
}

}  // namespace
}  // namespace halfmq::test
