// The scenarios check themselves; see java/ and go/.
#include <optional>
#include <regex>

#include "tests/interop/clients.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/secrets.hpp"

namespace halfmq::test {
namespace {

void play(const std::string& release, const Strings& scenarios, const Strings& options = {}) {
  for (const std::string& scenario : scenarios) {
    CAPTURE(release, scenario);
    const BrokerProcess broker(eager_checks());
    run_to_success(RocketMqClients(broker).scenario(release, scenario, options));
  }
}

// For a broker that has picked its own port.
std::string rocketmq_address_of(const Process& broker) {
  const std::string log = broker.output() + broker.errors();
  std::smatch found;
  REQUIRE(std::regex_search(log, found, std::regex("for RocketMQ clients on ([^,]+),")));
  return found.str(1);
}

TEST_CASE("Java producers send in every way", "[interop]") {
  play(EACH_JAVA_RELEASE, {"sends", "delays", "transactions", "refusals", "reused-message"});
}

TEST_CASE("Java producers may use other compressors, and the binary header", "[interop]") {
  play("java4", {"sends"}, {"-Drocketmq.message.compressType=LZ4"});
  play("java5", {"sends", "transactions"},
       {"-Drocketmq.message.compressType=ZSTD", "-Drocketmq.serialize.type=ROCKETMQ"});
}

TEST_CASE("Java consumers filter, rebalance, broadcast and pull", "[interop]") {
  play(EACH_JAVA_RELEASE, {"tags", "rebalancing", "broadcast", "lite-pull"});
}

TEST_CASE("Java consumers retry and give up, in order too", "[interop]") {
  play(EACH_JAVA_RELEASE, {"retries", "orderly"});
}

TEST_CASE("Java consumers follow a change of tags, and resets", "[interop]") {
  play(EACH_JAVA_RELEASE, {"changed-tags", "resets"});
}

TEST_CASE("Java consumers filter by SQL92, answer requests, and pull by hand", "[interop]") {
  play(EACH_JAVA_RELEASE, {"selectors", "requests", "plain-pull", "namespaces"});
}

TEST_CASE("Java clients trace their messages", "[interop]") { play(EACH_JAVA_RELEASE, {"tracing"}); }

TEST_CASE("Java clients reach the broker over IPv6", "[interop]") {
  const TemporaryDirectory data;
  Process broker({harness::sibling_program("halfmq-broker"), "--data-dir", data / "data", "--listen=127.0.0.1:0",
                  "--rocketmq-listen=[::1]:0", "--admin-listen=off"});
  std::ignore = harness::await_ready(broker);
  run_to_success(RocketMqClients(rocketmq_address_of(broker)).scenario(EACH_JAVA_RELEASE, "sends"));
}

TEST_CASE("a Java consumer sees of each kind of message what tests/interop/expected says", "[interop]") {
  const BrokerProcess broker(eager_checks());
  admin_of(broker).create_topic("orders").value();
  require_as_expected(run_to_success(RocketMqClients(broker).scenario("java5", "inspect")), "remoting.txt");
}

TEST_CASE("a Java client recalls a message, and pops the others", "[interop]") {
  const BrokerProcess broker;
  admin_of(broker).create_group("orders", {.retry = {.max_attempts = 1}}).value();
  const RocketMqClients clients(broker);
  Process popping(clients.java("java5", {"Popping", clients.name_server(), "orders"}));
  await_output(popping, "popped paid 0");
  REQUIRE(wait_until([&] { return progress(broker, "orders").backlog == 0; }));
  CHECK(sorted(lines_of(popping.output())) == Strings{"popped paid 0", "popped poison 0"});
  CHECK(visible(broker, "%DLQ%orders") == Strings{"poison"});
  CHECK(admin_of(broker).topic("orders")->pending == 0);
}

TEST_CASE("the calls of the dashboard and the exporter get true figures, through the VIP channel", "[interop]") {
  const TemporaryDirectory data;
  std::optional<Process> broker;
  // The port below one that was picked is seldom taken.
  while (!broker || broker->errors().find("VIP") != std::string::npos ||
         broker->output().find("VIP") != std::string::npos) {
    broker.emplace(Strings{harness::sibling_program("halfmq-broker"), "--data-dir", data / "data",
                           "--listen=127.0.0.1:0", "--rocketmq-listen=127.0.0.1:0", "--admin-listen=off",
                           "--delay-levels=1s,1.5m"});
    std::ignore = harness::await_ready(*broker);
  }
  run_to_success(RocketMqClients(rocketmq_address_of(*broker))
                     .scenario(EACH_JAVA_RELEASE, "watch", {"-Dcom.rocketmq.sendMessageWithVIPChannel=true"}));
}

TEST_CASE("the C++ client, in its Python wrapper, sends, pulls and is pushed to", "[interop]") {
  const BrokerProcess broker({"--delay-levels=10ms"});
  const RocketMqClients clients(broker);
  Strings command = clients.script("wrapper", "python/wrapper.py");
  command.push_back(clients.name_server());
  Process wrapper(command);
  await_output(wrapper, "pushed poison 1");
  await_output(wrapper, "pushed paid 0");
  CHECK(sorted(lines_of(wrapper.output())) ==
        Strings{"pulled other paid poison", "pushed paid 0 订单", "pushed poison 0 订单", "pushed poison 1 订单"});
}

TEST_CASE("a Spring Cloud Stream application sends and receives", "[interop]") {
  const BrokerProcess broker;
  admin_of(broker).create_topic("orders").value();
  const RocketMqClients clients(broker);
  const std::string stream = "--spring.cloud.stream.";
  Process shop(clients.java(
      "stream", {"shop.StreamShop", stream + "rocketmq.binder.name-server=" + clients.name_server(),
                 stream + "rocketmq.default.producer.send-msg-timeout=60000",
                 stream + "bindings.stock-in-0.destination=orders", stream + "bindings.stock-in-0.group=stock"}));
  await_output(shop, "received paid");
}

TEST_CASE("a reset frees a Java consumer that is stuck on a message", "[interop]") {
  play(EACH_JAVA_RELEASE, {"stuck-orderly"});
}

TEST_CASE("clients sign their requests, and Java's use TLS", "[interop]") {
  const std::string release = GENERATE("java4", "java5", "go");
  const Secrets secrets;
  Strings flags = secrets.flags();
  flags.emplace_back("--first-check-after=20ms");
  if (release == "go") flags.emplace_back("--allow-plaintext");
  const BrokerProcess broker(flags);
  Admin::connect(secrets.as("root", broker))->create_topic("orders").value();
  run_to_success(RocketMqClients(broker).scenario(release, "signed", {"-Dtls.enable=true"}));
}

TEST_CASE("Go clients send and consume", "[interop]") { play("go", {"sends", "orderly", "broadcast"}); }

TEST_CASE("Go clients' transactions and retries have their outcomes in the broker", "[interop]") {
  const BrokerProcess broker(eager_checks());
  const RocketMqClients clients(broker);
  SECTION("transactions") {
    run_to_success(clients.scenario("go", "transactions"));
    CHECK(sorted(visible(broker, "orders")) == Strings{"commit", "unknown commit"});
  }
  SECTION("retries") {
    Process scenario(clients.scenario("go", "retries"));
    REQUIRE(wait_until([&] {
      return scenario.status() ||
             (admin_of(broker).group("orders").ok() && admin_of(broker).group("orders")->dead_letters > 0);
    }));
    send_all(broker, "orders", {""});
    CHECK(scenario.wait() == 0);
    CHECK(visible(broker, "%DLQ%orders") == Strings{"poison"});
  }
}

TEST_CASE("a Spring application commits, rolls back and is checked", "[interop]") {
  const BrokerProcess broker(eager_checks());
  admin_of(broker).create_topic("orders").value();
  const RocketMqClients clients(broker);
  Process shop(
      clients.java("spring", {"shop.SpringShop", "--rocketmq.name-server=" + clients.name_server(),
                              "--rocketmq.producer.group=checkout", "--rocketmq.producer.send-message-timeout=60000"}));
  await_output(shop, "received committed");
  await_output(shop, "received checked");
  CHECK(wait_until(
      [&] { return admin_of(broker).open_transactions()->empty() && progress(broker, "stock").backlog == 0; }));
  CHECK(sorted(visible(broker, "orders")) == Strings{"checked", "committed"});
}

TEST_CASE("what Java sends, the SDK receives intact and in order", "[interop]") {
  const BrokerProcess broker;
  const Strings ids = lines_of(run_to_success(RocketMqClients(broker).scenario(EACH_JAVA_RELEASE, "write")));
  auto receiver = Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}).value();
  for (std::size_t number = 0; number < 20; ++number) {
    const std::string text = std::to_string(number);
    const std::string client_id = ids.at(number).substr(0, ids.at(number).find(' '));
    Message expected{.topic = "orders",
                     .body = text,
                     .tag = "付款",
                     .keys = {"order-" + text, "all"},
                     .properties = {{"number", text}, {"UNIQ_KEY", client_id}}};
    for (int repeat = number % 2 == 0 ? 1 : 5000; repeat > 0; --repeat) expected.body += " 订单";
    auto delivery = receiver.receive(kPatience).value();
    CHECK(static_cast<const Message&>(delivery.message()) == expected);
    CHECK(admin_of(broker).find(client_id).value() == std::vector{delivery.message().id});
    delivery.ack_async();
  }
}

TEST_CASE("what the SDK sends, Java receives intact and in order, and the group goes on in either protocol",
          "[interop]") {
  const BrokerProcess broker;
  auto producer = Producer::connect({.connection = to(broker)}).value();
  Strings expected;
  for (const std::string& number : numbers(0, 20)) {
    const Message message{.topic = "orders",
                          .body = number == "7" ? "" : number + " 订单",
                          .tag = "付款",
                          .keys = {"a", "b"},
                          .ordering_key = "one",
                          .properties = {{"note", "\"é\""}}};
    expected.push_back(message.body + "|付款|a b|\"é\"|" + to_string(producer.send(message).value()));
  }
  const Strings consume{"consume", "orders", "--group", "orders", "--count", "1"};
  CHECK(succeed(broker, consume) == "0 订单\n");
  expected.erase(expected.begin());

  const RocketMqClients clients(broker);
  Process reader(clients.scenario(EACH_JAVA_RELEASE, "read"));
  await_output(reader, expected.back());
  CHECK(lines_of(reader.output()) == expected);
  CHECK(wait_until([&] { return progress(broker, "orders").backlog == 0; }));
  CHECK(progress(broker, "orders").consumers == 1);
  expect_failure(cli(broker, consume), 1, "has RocketMQ consumers");

  reader.signal(SIGTERM);
  reader.wait();
  REQUIRE(wait_until([&] { return progress(broker, "orders").consumers == 0; }));
  send_all(broker, "orders", {"after"});
  CHECK(succeed(broker, consume) == "after\n");
}

TEST_CASE("an operator sees and settles a Java producer's transaction", "[interop]") {
  const BrokerProcess broker;
  run_to_success(RocketMqClients(broker).scenario("java5", "leave-open"));
  const TransactionInfo open = admin_of(broker).open_transactions()->at(0);
  CHECK_THAT(succeed(broker, {"txn", "list", "--group", "orders"}),
             Mentions(to_string(open.id)) && Mentions("rocketmq"));
  succeed(broker, {"txn", "commit", to_string(open.id)});
  CHECK(visible(broker, "orders") == Strings{"left open"});
}

}  // namespace
}  // namespace halfmq::test
