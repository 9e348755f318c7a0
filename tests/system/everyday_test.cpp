// Ordering, delays, subscriptions, dead letters and lookups, through the real SDKs and the CLI.
#include "tests/support/cli.hpp"

namespace halfmq::test {
namespace {

std::string first_line(const std::string& text) { return lines_of(text).at(0); }

TEST_CASE("parallel handlers take each key's messages in order, though commits come in reverse and an attempt fails") {
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.first_delay = 20ms}}).value();
  std::map<std::string, Collected> handled;
  for (const char* key : {"a", "b", "c"}) handled[key];
  const auto handle = [&](const ReceivedMessage& message) {
    if (message.body == "50" && message.attempt == 1) throw std::runtime_error("not yet");
    handled.at(message.ordering_key).add(message.body);
  };
  const auto consumer =
      Consumer::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}, .concurrency = 8}, handle)
          .value();

  auto producer = Producer::connect({.connection = to(broker), .group = "shop"}).value();
  std::vector<Transaction> open;
  for (const auto& body : numbers(1, 100)) {
    for (const auto& [key, bodies] : handled)
      open.push_back(producer.prepare({{.topic = "orders", .body = body, .ordering_key = key}}).value());
  }
  for (; !open.empty(); open.pop_back()) open.back().commit().value();
  for (auto& [key, bodies] : handled) CHECK(bodies.await(100) == numbers(1, 100));
}

TEST_CASE("a delayed message outlasts SIGKILL, and is not early") {
  BrokerProcess broker;
  auto producer = Producer::connect({.connection = to(broker), .group = "shop"}).value();
  auto receiver = Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}).value();
  const auto start = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::system_clock::now()) - 1ms;
  producer.prepare({{.topic = "orders", .body = "never", .delay = 100ms}})->roll_back().value();
  producer.prepare({{.topic = "orders", .body = "due", .delay = 300ms}})->commit().value();
  producer.send({.topic = "orders", .body = "due", .deliver_at = start + 300ms}).value();
  broker.stop(SIGKILL);
  broker.start();
  for (int count = 0; count < 2; ++count) {
    auto delivery = receiver.receive(kPatience).value();
    CHECK(std::chrono::system_clock::now() >= start + 300ms);
    CHECK(delivery.message().body == "due");
    delivery.ack().value();
  }
  CHECK(visible(broker, "orders").size() == 2);
}

TEST_CASE("broadcast consumers each get what is sent while they live, also across SIGKILL of the broker") {
  BrokerProcess broker;
  send_all(broker, "prices", {"before"});
  std::array<Collected, 2> seen;
  std::vector<Consumer> consumers;
  for (Collected& own : seen) {
    const ConsumerOptions options{
        .connection = to(broker), .group = "caches", .topics = {"prices", "stock"}, .broadcast = true};
    consumers.push_back(Consumer::subscribe(options, [&own](const auto& message) {
                          own.add(message.topic + " " + message.body);
                        }).value());
  }
  broker.stop(SIGKILL);
  broker.start();
  send_all(broker, "prices", {"1"});
  send_all(broker, "stock", {"2"});
  for (Collected& own : seen) CHECK(sorted(own.await(2)) == Strings{"prices 1", "stock 2"});
  for (Consumer& consumer : consumers) consumer.close().value();
  CHECK(wait_until([&] { return admin_of(broker).groups()->size() == 1; }));
}

TEST_CASE("batch sends every line or none") {
  const BrokerProcess broker;
  expect_failure(cli(broker, {"batch"}, "orders 1\nnot/a/topic 2\n"), 1, "line 2");
  expect_failure(cli(broker, {"batch"}, "orders 1\rorders 2\r"), 1, "carriage return");
  CHECK(lines_of(succeed(broker, {"batch", "--transactional-id", "loader"},
                         "\xEF\xBB\xBForders one  two\r\n \r\n  refunds\tthree"))
            .size() == 2);
  CHECK(visible(broker, "orders") == Strings{"one  two"});
  CHECK(visible(broker, "refunds") == Strings{"three"});
}

TEST_CASE("consume filters, reads several topics, starts where it is told, and forwards") {
  const BrokerProcess broker;
  succeed(broker, {"batch", "--tag", "eur"}, "debits 1\ncredits 2\n");
  succeed(broker, {"send", "debits", "3", "--tag", "usd"});
  const auto consume = [&](Strings arguments) {
    arguments.insert(arguments.begin(), {"consume", "debits", "credits"});
    return sorted(lines_of(succeed(broker, arguments)));
  };
  CHECK(consume({"--group", "eur", "--tag", "eur", "--count", "2", "--forward-to", "euros"}) == Strings{"1", "2"});
  CHECK(sorted(visible(broker, "euros")) == Strings{"1", "2"});
  expect_failure(cli(broker, {"consume", "debits", "--group", "eur"}), 1, "another filter (eur)");
  succeed(broker, {"group", "filter", "eur", "debits", "--tag", "usd", "--tag", "gbp"});
  CHECK(ask(broker, {"group", "show", "eur"}).at_pointer("/subscriptions/0/tags/0") == "gbp");
  CHECK(consume({"--group", "recent", "--from", "1h", "--count", "3"}) == numbers(1, 3));
  CHECK(consume({"--group", "new", "--from", "newest", "--idle", "50ms"}).empty());
  CHECK(ask(broker, {"group", "show", "new"}).at("backlog") == 0);
  expect_failure(cli(broker, {"consume", "debits", "--group", "g", "--forward-to", "debits"}), 2, "to itself");
}

TEST_CASE("consume takes the messages that meet an SQL92 condition") {
  const BrokerProcess broker;
  for (const std::string amount : {"5", "50", "500"})
    succeed(broker, {"send", "debits", amount, "--property", "amount=" + amount});
  const auto consume = [&](const std::string& where) {
    return cli(broker, {"consume", "debits", "--group", "large", "--where", where, "--count", "2"});
  };
  expect_failure(consume("amount >= AND"), 1, "wrong before 'AND'");
  CHECK(sorted(lines_of(consume("amount >= 50").output)) == Strings{"50", "500"});
  expect_failure(consume("amount >= 5"), 1, "another filter");
  succeed(broker, {"group", "filter", "large", "debits", "--where", "amount > 100"});
  CHECK(ask(broker, {"group", "show", "large"}).at_pointer("/subscriptions/0/where/0") == "amount > 100");
}

TEST_CASE("a time is read with its zone, or refused") {
  const BrokerProcess broker;
  const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  const std::time_t soon = std::chrono::system_clock::to_time_t(today + std::chrono::days(3));
  std::string date(10, ' ');
  REQUIRE(std::strftime(date.data(), date.size() + 1, "%F", std::gmtime(&soon)) == date.size());

  for (const char* time : {"T09:00:00.000Z", "T09:00Z", " 17:00:00 +08:00", "T05:30-0330"}) {
    const std::string id = first_line(succeed(broker, {"send", "orders", "x", "--at", date + time}));
    CHECK(ask(broker, {"message", "show", id}).at("visible_at").as_string() == date + "T09:00:00.000Z");
  }
  for (const std::string& text :
       {date + "T09:00:00", date, date + "T25:00Z", std::string("2030-02-30T09:00Z"), std::string("tomorrow")}) {
    expect_failure(cli(broker, {"send", "orders", "x", "--at", text}), 2, "a time with a zone");
  }
}

TEST_CASE("a message is found by its key, shown and cancelled") {
  const BrokerProcess broker;
  const std::string id = first_line(succeed(broker, {"send", "orders", "expire", "--key", "订单 17", "--delay", "1h"}));
  succeed(broker, {"send", "orders", "paid", "--key", "订单 17"});
  succeed(broker, {"consume", "orders", "--group", "stock", "--count", "1"});
  const auto found = ask(broker, {"message", "find", "订单 17"});
  CHECK(found.at_pointer("/0/groups/0/standing") == "acknowledged");
  CHECK(found.at_pointer("/1/state") == "delayed");
  CHECK(found.at_pointer("/1/transaction") == "committed");
  CHECK_THAT(succeed(broker, {"message", "find", "订单 17"}), Mentions("stock: acknowledged"));

  succeed(broker, {"message", "cancel", id});
  CHECK_THAT(succeed(broker, {"message", "show", id}), Mentions("cancelled") && Mentions("expire"));
  expect_failure(cli(broker, {"message", "show", id + "1"}), 1, "there is no message");
}

TEST_CASE("an operator pauses, skips, rewinds and resumes a group whose consumer is running") {
  const BrokerProcess broker;
  Collected handled;
  auto consumer =
      Consumer::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}, [&](const auto& message) {
        handled.add(message.body);
      }).value();
  succeed(broker, {"group", "pause", "stock"});
  send_all(broker, "orders", {"1", "2"});
  expect_failure(cli(broker, {"group", "skip", "stock"}), 1, "without --force");
  CHECK(succeed(broker, {"group", "skip", "stock", "--force"}) == "skipped 2 messages\n");
  send_all(broker, "orders", {"3"});
  succeed(broker, {"group", "resume", "stock"});
  CHECK(handled.await(1) == Strings{"3"});

  REQUIRE(wait_until([&] { return progress(broker, "stock").backlog == 0; }));
  CHECK(ask(broker, {"group", "rewind", "stock", "--to", "oldest", "--topic", "orders"}).at("rewound") == 3);
  CHECK(handled.await(4) == Strings{"3", "1", "2", "3"});

  expect_failure(cli(broker, {"group", "leave", "stock", "orders", "--force"}), 1, "stop them first");
  consumer.close().value();
  succeed(broker, {"group", "leave", "stock", "orders", "--force"});
  CHECK(ask(broker, {"group", "show", "stock"}).at("subscriptions").as_array().empty());
}

TEST_CASE("an operator lists, shows, redrives and purges dead letters, after SIGKILL") {
  BrokerProcess broker;
  succeed(broker, {"group", "create", "stock", "--on-dead-letter", "continue"});
  succeed(broker, {"group", "update", "stock", "--max-attempts", "1", "--order", "Queue"});
  const Strings ids = lines_of(succeed(broker, {"send", "orders"}, "1\n2\n3\n4\n"));
  {
    const auto refuse = [](const auto& message) { throw std::runtime_error("no\n\xff " + message.body); };
    const auto consumer =
        Consumer::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}, refuse).value();
    REQUIRE(wait_until([&] { return admin_of(broker).group("stock")->dead_letters == 4; }));
  }
  broker.stop(SIGKILL);
  broker.start();

  CHECK(lines_of(succeed(broker, {"dead-letter", "list", "stock"})).size() == 5);
  const auto shown = ask(broker, {"dead-letter", "show", "stock", ids[1]});
  CHECK(shown.at("topic") == "orders");
  CHECK(shown.at("body") == "2");
  CHECK(shown.at("error") == "no\\x0a\\xff 2");
  CHECK(ask(broker, {"consume", "%DLQ%stock", "--group", "support", "--count", "1"}).at_pointer("/failure/attempts") ==
        1);

  expect_failure(cli(broker, {"dead-letter", "purge", "stock", ids[0]}), 1, "without --force");
  expect_failure(cli(broker, {"dead-letter", "redrive", "stock"}), 2, "--all");
  CHECK(succeed(broker, {"dead-letter", "purge", "stock", ids[0], "--force"}) == "purged 1 dead letter\n");
  expect_failure(cli(broker, {"dead-letter", "redrive", "stock", ids[1], ids[0]}), 1, "has no dead letter");
  CHECK(ask(broker, {"dead-letter", "redrive", "stock", ids[1]}).at("redriven") == 1);
  CHECK(ask(broker, {"dead-letter", "redrive", "stock", "--all"}).at("redriven") == 2);
  CHECK(succeed(broker, {"consume", "orders", "--group", "stock", "--count", "3"}) == "2\n3\n4\n");
}

}  // namespace
}  // namespace halfmq::test
