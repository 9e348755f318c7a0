// What a handler can ask for, and what happens when it hangs.
#include <future>

#include "halfmq/testing.hpp"
#include "tests/support/real.hpp"

namespace halfmq::test {
namespace {

ConsumerOptions reading(const ConnectionOptions& connection) {
  return {.connection = connection, .group = "stock", .topics = {"orders"}};
}

TEST_CASE("a retry comes when its handler has asked for it, and counts as an attempt") {
  testing::Broker broker;
  auto admin = Admin::connect(broker.connection()).value();
  admin.create_group("stock", {.retry = {.max_attempts = 2, .first_delay = 1ms}}).value();
  Collected seen;
  const auto consumer = Consumer::subscribe(reading(broker.connection()), [&](const ReceivedMessage& message) {
    seen.add(message.body);
    if (message.body == "busy") throw RetryAfter(5h);
  });
  auto producer = Producer::connect({.connection = broker.connection()}).value();
  producer.send({.topic = "orders", .body = "busy"}).value();
  REQUIRE(wait_until([&] { return admin.group("stock")->subscriptions.at(0).retrying == 1; }));
  broker.advance(4h);
  producer.send({.topic = "orders", .body = "other"}).value();
  CHECK(seen.await(2) == Strings{"busy", "other"});
  broker.advance(1h);
  CHECK(seen.await(3).back() == "busy");
  CHECK(wait_until([&] { return admin.group("stock")->dead_letters == 1; }));
}

TEST_CASE("a rejected message is a dead letter at once, and its handler says whether its key goes on") {
  const BrokerProcess broker;
  auto producer = Producer::connect({.connection = to(broker)}).value();
  for (const auto* body : {"blocked 1", "freed 1", "blocked 2", "freed 2"})
    producer.send({.topic = "orders", .body = body, .ordering_key = std::string(1, *body)}).value();
  Collected seen;
  const auto consumer = Consumer::subscribe(reading(to(broker)), [&](const ReceivedMessage& message) {
    seen.add(message.body);
    if (message.body == "blocked 1") throw Reject("malformed");
    if (message.body == "freed 1") throw Reject("malformed", Reject::Key::goes_on);
  });
  CHECK(seen.await(3) == Strings{"blocked 1", "freed 1", "freed 2"});
  CHECK(visible(broker, "%DLQ%stock") == Strings{"blocked 1", "freed 1"});
  CHECK(progress(broker, "stock").blocking == 1);
}

// A consumer whose handler hangs until release(). The handler owns all that it uses, so it can be left behind.
struct Hung {
  Hung(const BrokerProcess& broker, std::chrono::milliseconds limit, std::chrono::milliseconds lease = 30s)
      : consumer(start(broker, limit, lease)) {
    begun->await(1);
  }
  Hung(const Hung&) = delete;
  Hung& operator=(const Hung&) = delete;
  ~Hung() { release(); }

  Consumer start(const BrokerProcess& broker, std::chrono::milliseconds limit, std::chrono::milliseconds lease) {
    ConsumerOptions options = reading(to(broker));
    options.handler_timeout = limit;
    options.lease = lease;
    options.connection.log = [this](LogLevel level, std::string_view line) {
      if (level == LogLevel::error) errors.add(std::string(line));
    };
    return Consumer::subscribe(options,
                               [seen = begun, released = gate->get_future().share()](const ReceivedMessage& message) {
                                 seen->add(message.body);
                                 released.wait();
                               })
        .value();
  }
  void release() { gate.reset(); }

  Collected errors;
  std::shared_ptr<Collected> begun = std::make_shared<Collected>();
  std::unique_ptr<std::promise<void>> gate = std::make_unique<std::promise<void>>();
  Consumer consumer;
};

// The next messages that another member gets, as "body/attempt", sorted.
Strings next_of_other_member(const BrokerProcess& broker, std::size_t count) {
  auto receiver = Receiver::subscribe(reading(to(broker))).value();
  Strings got;
  while (got.size() < count) {
    auto delivery = receiver.receive(kPatience).value();
    got.push_back(delivery.message().body + "/" + std::to_string(delivery.message().attempt));
    delivery.ack().value();
  }
  return sorted(got);
}

TEST_CASE("at a handler's time limit, other members get its message and those behind it") {
  const BrokerProcess broker;
  send_all(broker, "orders", numbers(1, 3));
  Hung hung(broker, 200ms);
  CHECK_THAT(hung.errors.await(1).front(), Mentions("has run out of time"));
  CHECK(next_of_other_member(broker, 3) == Strings{"1/2", "2/1", "3/1"});

  hung.release();
  send_all(broker, "orders", {"4"});
  CHECK(hung.begun->await(2) == Strings{"1", "4"});
}

TEST_CASE("the prefetched messages leave a busy consumer after a lease, long before its handler's limit") {
  const BrokerProcess broker;
  send_all(broker, "orders", numbers(1, 3));
  Hung hung(broker, 1h, 3s);
  CHECK(next_of_other_member(broker, 2) == Strings{"2/1", "3/1"});
  hung.release();
  CHECK(hung.consumer.close().ok());
  CHECK(progress(broker, "stock").backlog == 0);
}

TEST_CASE("a handler that succeeds after its limit settles its message, if nobody has taken it") {
  const BrokerProcess broker;
  send_all(broker, "orders", {"slow"});
  admin_of(broker).create_group("stock", {.retry = {.first_delay = 1h, .max_delay = 1h}}).value();
  Hung hung(broker, 200ms);
  REQUIRE(wait_until(
      [&] { return progress(broker, "stock").retrying == 1 && hung.consumer.status().statistics.pending_calls == 0; }));
  hung.release();
  CHECK(wait_until([&] { return progress(broker, "stock").backlog == 0; }));
}

TEST_CASE("close() with a deadline leaves a hung handler behind, and the group gets its messages") {
  const BrokerProcess broker;
  send_all(broker, "orders", numbers(1, 2));
  Hung hung(broker, 1h);
  CHECK(hung.consumer.close(50ms).error().code == ErrorCode::timed_out);
  CHECK(hung.consumer.status().state == ConnectionState::closed);
  CHECK(hung.consumer.close().error().code == ErrorCode::timed_out);
  std::ignore = Consumer(std::move(hung.consumer));
  CHECK(next_of_other_member(broker, 2).front() == "1/2");
  hung.release();
  CHECK(wait_until([&] { return hung.begun.use_count() == 1; }));
}

TEST_CASE("close() with a deadline succeeds if nothing hangs, and otherwise fails a producer's pending calls") {
  BrokerProcess broker;
  CHECK(Consumer::subscribe(reading(to(broker)), [](const auto&) {})->close(kPatience).ok());
  CHECK(Producer::connect({.connection = to(broker)})->close(kPatience).ok());

  auto producer = Producer::connect({.connection = to(broker)}).value();
  broker.process().signal(SIGSTOP);
  Collected results;
  producer.send_async({.topic = "orders"}, [&](const auto& result) { results.add(error_of(result)); }).value();
  CHECK(producer.close(50ms).error().code == ErrorCode::timed_out);
  CHECK_THAT(results.get().at(0), Mentions("has been closed"));
}

}  // namespace
}  // namespace halfmq::test
