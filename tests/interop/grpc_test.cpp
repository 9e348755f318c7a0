// RocketMQ's official gRPC clients against a real broker.
//
// Each takes the same tour. Its producer sends a message of every kind to "orders", recalls one, and leaves two
// transactions to their checks. A push consumer fails "fifo 0" once and "poison" always. A simple consumer selects one
// message by SQL92, shortens its invisible time, and so receives it twice. The client closes once its home directory
// has the file "finish".
#include <csignal>
#include <fstream>

#include "tests/interop/clients.hpp"
#include "tests/support/secrets.hpp"

namespace halfmq::test {
namespace {

Strings tour_of(const std::string& language, const RocketMqClients& clients, const Strings& credentials = {}) {
  Strings command = clients.java("grpc-java", {"Tour"});
  if (language == "go") command = clients.program("go-tour");
  if (language == "python") command = clients.script("grpc-python", "python/tour.py");
  if (language == "node") command = clients.script("grpc-node", "grpc/node/tour.cjs");
  command.push_back(clients.name_server());
  command.insert(command.end(), credentials.begin(), credentials.end());
  return command;
}

void allow_one_retry(Admin admin) {
  admin.create_group("pushed", {.retry = {.max_attempts = 2, .first_delay = 50ms}}).value();
}

void check_tour(Process& tour, Admin admin) {
  for (const char* last :
       {"pushed poison 2", "pushed checked commit", "pushed delayed", "pushed fifo 2", "simple normal 2"})
    await_output(tour, last);
  const auto backlog_of = [&](const char* group) { return admin.group(group)->subscriptions.at(0).backlog; };
  REQUIRE(wait_until([&] { return admin.open_transactions()->empty() && backlog_of("pushed") == 0; }));
  CHECK(admin.group("pushed")->dead_letters == 1);
  CHECK(admin.topic("orders")->pending == 0);
  CHECK(wait_until([&] { return admin.group("simple")->subscriptions.at(0).in_flight == 0; }));

  Strings seen = lines_of(tour.output());
  std::erase_if(seen,
                [](const std::string& line) { return !line.starts_with("pushed") && !line.starts_with("simple"); });
  CHECK(sorted(seen) == Strings{"pushed checked commit 1", "pushed committed 1", "pushed delayed 1", "pushed fifo 0 1",
                                "pushed fifo 0 2", "pushed fifo 1 1", "pushed fifo 2 1", "pushed normal 1",
                                "pushed poison 1", "pushed poison 2", "simple normal 1 paid k1,k2 订单",
                                "simple normal 2 paid k1,k2 订单"});
  std::erase_if(seen, [](const std::string& line) { return !line.starts_with("pushed fifo"); });
  CHECK(seen == sorted(seen));
}

void finish(Process& tour, const RocketMqClients& clients, Admin admin) {
  REQUIRE(std::ofstream(clients.home() / "finish").good());
  const int status = tour.wait(3min);
  CAPTURE(tour.errors());
  CHECK(status == 0);
  CHECK(wait_until([&] { return admin.group("pushed")->subscriptions.at(0).consumers == 0; }));
}

// By default, Java and Go use TLS with any certificate, and Python and Node use none.
void tour_with_defaults(const std::string& language) {
  const BrokerProcess broker(eager_checks());
  allow_one_retry(admin_of(broker));
  const RocketMqClients clients(broker);
  Process tour(tour_of(language, clients));
  check_tour(tour, admin_of(broker));
  finish(tour, clients, admin_of(broker));
}

void tour_with_users(const std::string& language) {
  const Secrets secrets;
  Strings flags = secrets.flags();
  flags.emplace_back("--first-check-after=20ms");
  BrokerProcess broker(flags);
  const auto root = [&] { return Admin::connect(secrets.as("root", broker)).value(); };
  allow_one_retry(root());
  const RocketMqClients clients(broker);
  const Process::Options trusting{.environment = {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=" + secrets.certificate}};
  {
    const Process stranger(tour_of(language, clients, {"tourist", "wrong"}), trusting);
    log_with(broker, "the user or the password is wrong");
  }
  Process tour(tour_of(language, clients, {"tourist", Secrets::kAsciiPassword}), trusting);
  check_tour(tour, root());
}

TEST_CASE("gRPC: Java's tour", "[interop]") { tour_with_defaults("java"); }
TEST_CASE("gRPC: Go's tour", "[interop]") { tour_with_defaults("go"); }
TEST_CASE("gRPC: Python's tour", "[interop]") { tour_with_defaults("python"); }
TEST_CASE("gRPC: Node's tour", "[interop]") { tour_with_defaults("node"); }

TEST_CASE("gRPC: each client signs its calls, over TLS with the broker's own certificate", "[interop]") {
  const std::string language = GENERATE("java", "go", "python", "node");
  CAPTURE(language);
  tour_with_users(language);
}

TEST_CASE("gRPC: the Spring starter's tour", "[interop]") {
  const bool signs = GENERATE(false, true);
  const Secrets secrets;
  Strings flags = eager_checks();
  if (signs) flags.insert(flags.end(), {"--users-file", secrets.users});
  const BrokerProcess broker(flags);
  ConnectionOptions root = secrets.as("root", broker);
  root.tls_ca.clear();
  allow_one_retry(Admin::connect(root).value());

  const RocketMqClients clients(broker);
  Strings arguments{"shop.SpringTour", "--rocketmq.simple-consumer.consumer-group=simple",
                    "--rocketmq.simple-consumer.tag=paid"};
  for (const std::string client :
       {"--rocketmq.producer.", "--rocketmq.simple-consumer.", "--rocketmq.push-consumer."}) {
    arguments.insert(arguments.end(), {client + "endpoints=" + clients.name_server(), client + "topic=orders",
                                       client + "request-timeout=60"});
    if (signs)
      arguments.insert(arguments.end(),
                       {client + "access-key=tourist", client + "secret-key=" + Secrets::kAsciiPassword});
  }
  Process tour(clients.java("grpc-spring", arguments));
  check_tour(tour, Admin::connect(root).value());
}

TEST_CASE("gRPC: a consumer sees of each kind of message what tests/interop/expected says", "[interop]") {
  const BrokerProcess broker(eager_checks());
  allow_one_retry(admin_of(broker));
  const RocketMqClients clients(broker);
  require_as_expected(run_to_success(clients.java("grpc-java", {"Inspect", clients.name_server()})), "grpc.txt");
}

TEST_CASE("gRPC: messages pass intact from and to the SDK and remoting", "[interop]") {
  const BrokerProcess broker;
  const RocketMqClients clients(broker);
  const auto relay = [&](const char* from, const char* to) {
    return clients.java("grpc-java", {"Relay", clients.name_server(), from, to});
  };
  const auto subscribe = [&](const char* topic) {
    return Receiver::subscribe({.connection = to(broker), .group = topic, .topics = {topic}}).value();
  };
  const auto next_of = [](Receiver& receiver) {
    auto delivery = receiver.receive(kPatience).value();
    Message message = static_cast<const Message&>(delivery.message());
    message.topic.clear();
    message.properties.erase("UNIQ_KEY");
    delivery.ack_async();
    return message;
  };

  SECTION("from the SDK, through gRPC, to the SDK and to remoting") {
    const Message sent{
        .body = "7 订单", .tag = "付款", .keys = {"a", "b"}, .ordering_key = "one", .properties = {{"note", "\"é\""}}};
    Message addressed = sent;
    addressed.topic = "native";
    Producer::connect({.connection = to(broker)})->send(addressed).value();
    const Process relaying(relay("native", "orders"));
    auto receiver = Receiver::subscribe({.connection = to(broker), .group = "sdk", .topics = {"orders"}}).value();
    CHECK(next_of(receiver) == sent);
    Process reader(clients.scenario("java5", "read"));
    await_output(reader, "7 订单|付款|a b|\"é\"|");
  }
  SECTION("from remoting, through gRPC, to the SDK") {
    run_to_success(clients.scenario("java5", "write"));
    const Process relaying(relay("orders", "relayed"));
    auto originals = subscribe("orders");
    auto copies = subscribe("relayed");
    for (int number = 0; number < 20; ++number) CHECK(next_of(copies) == next_of(originals));
  }
}

}  // namespace
}  // namespace halfmq::test
