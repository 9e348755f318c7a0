// What a client tells of itself, and how it gets connected.
#include <arpa/inet.h>

#include <fstream>

#include "halfmq/testing.hpp"
#include "tests/support/http.hpp"
#include "tests/support/secrets.hpp"

namespace halfmq::test {
namespace {

Logger into(Collected& log) {
  return [&log](LogLevel level, std::string_view line) {
    log.add(std::string(to_string(level)).append(" ").append(line));
  };
}

TEST_CASE("a client has a name, a state, statistics and levels in its log") {
  BrokerProcess broker;
  Collected log;
  ConnectionOptions connection = to(broker);
  connection.name = "billing\n7";
  connection.log = into(log);
  auto producer = Producer::connect({.connection = connection}).value();
  auto receiver = Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}).value();
  CHECK_THAT(http("http://" + broker.admin_address() + "/api/clients").body,
             Mentions(R"("billing\\x0a7")") && Mentions("halfmq-tests@"));

  for (const auto* body : {"good", "bad"}) producer.send({.topic = "orders", .body = body}).value();
  CHECK_FALSE(producer.cancel({}).ok());
  receiver.receive(kPatience)->ack().value();
  receiver.receive(kPatience)->fail(Reject("bad"));
  const Statistics sent = producer.status().statistics;
  const Statistics got = receiver.status().statistics;
  CHECK(std::vector{sent.stored, sent.failed_calls, got.received, got.acknowledged, got.failed} ==
        std::vector<std::uint64_t>{2, 1, 2, 1, 1});

  broker.stop(SIGKILL);
  log.await(2);
  producer.send_async({.topic = "orders"}, nullptr).value();
  CHECK(producer.status().state == ConnectionState::waiting);
  CHECK(producer.status().statistics.pending_calls == 1);
  broker.start();
  producer.flush().value();
  CHECK(producer.status().state == ConnectionState::connected);
  CHECK(producer.status().statistics.lost_connections == 1);
  producer.close();
  CHECK(producer.status().state == ConnectionState::closed);
  Strings lines = log.get();
  for (std::string& line : lines) line = line.substr(0, line.find(" to "));
  CHECK(lines == Strings{R"(info billing\x0a7: connected)", R"(warning billing\x0a7: lost the connection)",
                         R"(warning billing\x0a7: reconnected)", R"(info billing\x0a7: closed the connection)"});
}

TEST_CASE("warnings go to standard error by default") {
  const BrokerProcess broker;
  send_all(broker, "clicks", {""});
  CHECK_THAT(run("halfmq-example-pipelined", {broker.address()}).errors,
             Mentions("halfmq: warning: message ") && Mentions("no body"));
}

TEST_CASE("a client whose password has changed says that it is refused, fails at once, and recovers") {
  const Secrets secrets;
  BrokerProcess broker(secrets.flags());
  Collected log;
  ConnectionOptions connection = secrets.as("shop", broker);
  connection.log = into(log);
  connection.timeout = 1h;
  auto producer = Producer::connect({.connection = connection}).value();
  auto receiver =
      Receiver::subscribe({.connection = secrets.as("shop", broker), .group = "orders", .topics = {"orders"}}).value();
  const std::string users = harness::read_file(secrets.users);
  const auto restart_with = [&](const std::string& text) {
    broker.stop(SIGTERM);
    std::ofstream(secrets.users) << text;
    broker.start();
  };
  restart_with(std::string(users).replace(users.find("shop's"), 4, "SHOP"));
  CHECK_THAT(log.await(3).at(2), Mentions("error cannot connect") && Mentions("password is wrong"));
  CHECK(producer.status().state == ConnectionState::refused);
  CHECK(error_of(producer.send({.topic = "orders"})) == "forbidden: the user or the password is wrong");
  CHECK(wait_until([&] { return receiver.receive(1ms).error().code == ErrorCode::forbidden; }));

  restart_with(users);
  CHECK(wait_until([&] { return producer.send({.topic = "orders"}).ok(); }));
  CHECK(log.get().size() == 4);
}

TEST_CASE("a consumer whose filter is no longer its group's stays refused until it is again") {
  const BrokerProcess broker;
  Collected log;
  ConsumerOptions options{.connection = to(broker), .group = "stock", .topics = {{"orders", {"paid"}}}};
  options.connection.log = into(log);
  const auto consumer = Consumer::subscribe(options, [](const auto&) {}).value();
  admin_of(broker).set_filter("stock", "orders", {"other"}).value();
  REQUIRE(wait_until([&] { return consumer.status().state == ConnectionState::refused; }));
  REQUIRE(wait_until([&] { return consumer.status().statistics.failed_calls >= 3; }));
  CHECK(consumer.status().problem.value_or(Error{}).code == ErrorCode::conflict);
  CHECK_THAT(log.get().back(), Mentions("error the broker refuses this client"));
  CHECK(log.get().size() == 4);

  admin_of(broker).set_filter("stock", "orders", {"paid"}).value();
  CHECK(wait_until([&] { return consumer.status().state == ConnectionState::connected; }));
}

TEST_CASE("a producer that starts while the broker is down claims its id later, and the fenced one says so") {
  testing::Broker broker;
  ProducerOptions options{.connection = to(broker.connection().server), .transactional_id = "relay"};
  auto old = Producer::connect(options).value();
  broker.stop();
  options.connection.require_broker = false;
  auto successor = Producer::connect(options).value();
  CHECK(successor.send_async({.topic = "orders"}, nullptr).error().code == ErrorCode::unavailable);
  broker.start();
  CHECK(successor.send({.topic = "orders"}).ok());
  CHECK(old.send({.topic = "orders"}).error().code == ErrorCode::fenced);
  CHECK(old.status().state == ConnectionState::refused);
}

TEST_CASE("a wrong password fails a start that does not require the broker, if the broker is up") {
  const Secrets secrets;
  const BrokerProcess broker(secrets.flags());
  ConnectionOptions connection = secrets.as("nobody", broker);
  connection.require_broker = false;
  CHECK(wait_until([&] { return error_of(Admin::connect(connection)).starts_with("forbidden"); }));
}

TEST_CASE("a name connects although its first address is silent") {
  const BrokerProcess broker;
  const std::string port = broker.address().substr(broker.address().find(':') + 1);
  const Socket listener(::socket(AF_INET, SOCK_STREAM, 0));
  const Socket filler(::socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in silent{AF_INET, htons(static_cast<std::uint16_t>(std::stoi(port))), {::inet_addr("127.0.0.2")}};
  const auto* name = reinterpret_cast<const sockaddr*>(&silent);
  REQUIRE(::bind(listener.descriptor(), name, sizeof silent) == 0);
  // With a full backlog, it drops each attempt to connect. Otherwise it accepts them, and never answers.
  const bool drops = GENERATE(true, false);
  REQUIRE(::listen(listener.descriptor(), drops ? 0 : 100) == 0);
  REQUIRE(::connect(filler.descriptor(), name, sizeof silent) == 0);

  const TemporaryDirectory scratch;
  std::ofstream(scratch / "hosts") << "127.0.0.2 broker.test\n127.0.0.1 broker.test\n";
  const Finished listed =
      run("halfmq", {"--server", "broker.test:" + port, kPatientCli, "topic", "list"},
          {.environment = {"LD_PRELOAD=libnss_wrapper.so", "NSS_WRAPPER_HOSTS=" + scratch / "hosts"}});
  CHECK(listed.errors.empty());
  CHECK(listed.status == 0);
}

TEST_CASE("a test's broker makes checks and timers due, and keeps its clock through a restart") {
  testing::Broker broker({"--first-check-after", "1h"});
  const ConnectionOptions connection = to(broker.connection().server);
  const auto commits = [](const Check&) { return Verdict::commit; };
  auto producer =
      Producer::connect({.connection = connection, .group = "shop", .checkers = {{"own", commits}}}).value();
  auto receiver = Receiver::subscribe({.connection = connection, .group = "stock", .topics = {"orders"}}).value();
  const Timestamp now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  producer.send({.topic = "orders", .body = "at its time", .deliver_at = now + 10h}).value();
  producer.send({.topic = "orders", .body = "delayed", .delay = 20h}).value();
  producer.prepare({{.topic = "orders", .body = "checked"}}).value();
  for (const auto* due : {"checked", "at its time", "delayed"}) {
    broker.advance(7h);
    auto delivery = receiver.receive(kPatience).value();
    CHECK(delivery.message().body == due);
    delivery.ack().value();
    broker.start();
  }
  CHECK_THROWS_WITH(testing::Broker({}, "absent-broker"), Mentions("cannot run absent-broker"));
  CHECK_THROWS_WITH(testing::Broker({"--typo"}), Mentions("--typo"));
}

}  // namespace
}  // namespace halfmq::test
