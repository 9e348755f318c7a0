// What people, their shells and their machines do to the real programs.
#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <list>
#include <thread>

#include "proto/framing.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/databases.hpp"
#include "tests/support/http.hpp"
#include "tests/support/secrets.hpp"

namespace halfmq::test {
namespace {

// Runs a line of shell, in which $1 is the CLI and $2 the broker's address.
std::string in_shell(const BrokerProcess& broker, const std::string& line) {
  Process shell({"bash", "-o", "pipefail", "-c", line, "-", harness::sibling_program("halfmq"), broker.address()});
  CHECK(shell.wait() == 0);
  CHECK(shell.errors().empty());
  return shell.output();
}

std::string frame_of(wire::Request request) {
  std::string frame;
  request.set_call(1);
  wire::append_frame(frame, request);
  return frame;
}

std::string greeting_frame() {
  wire::Request request;
  request.mutable_hello()->set_protocol_version(wire::kProtocolVersion);
  return frame_of(request);
}

double figure(const BrokerProcess& broker, const std::string& name) {
  return http(broker, "/api/overview").json().at(name).to_number<double>();
}

TEST_CASE("consume acknowledges only the lines that a pipe's reader has taken") {
  const BrokerProcess broker;
  succeed(broker, {"group", "create", "stock", "--max-attempts", "1"});
  send_all(broker, "orders", numbers(1, 300));
  const std::string consume = R"("$1" --server "$2" consume orders --group stock )";

  CHECK(in_shell(broker, consume + "| head -1") == "1\n");
  CHECK(progress(broker, "stock").backlog == 299);
  CHECK(in_shell(broker, consume + "| true").empty());
  CHECK(lines_of(in_shell(broker, consume + "--count 298 | cat")) == numbers(2, 299));
  CHECK(in_shell(broker, consume + "| head -1") == "300\n");
  CHECK(progress(broker, "stock").backlog == 0);

  send_all(broker, "orders", {std::string(3'000'000, 'x')});
  CHECK(in_shell(broker, consume + "| head -c 5") == "xxxxx");
  CHECK(in_shell(broker, consume + "--count 1 | wc -c") == "3000001\n");
}

TEST_CASE("topic peek shows the last messages or those from a time, and makes no group") {
  BrokerProcess broker;
  succeed(broker, {"topic", "create", "orders", "--queues", "7"});
  CHECK(succeed(broker, {"topic", "peek", "orders"}).empty());
  send_all(broker, "orders", numbers(1, 400));
  broker.stop(SIGTERM);
  broker.start();
  send_all(broker, "orders", {"401"});

  CHECK(lines_of(succeed(broker, {"topic", "peek", "orders"})) == numbers(392, 401));
  CHECK(lines_of(succeed(broker, {"topic", "peek", "orders", "--last", "300"})) == numbers(102, 401));
  CHECK(lines_of(succeed(broker, {"topic", "peek", "orders", "--last", "999"})) == numbers(1, 401));
  CHECK(lines_of(succeed(broker, {"topic", "peek", "orders", "--from", "oldest"})) == numbers(1, 401));
  const json::value last = ask(broker, {"topic", "peek", "orders", "--last", "1"});
  CHECK(succeed(broker, {"topic", "peek", "orders", "--from", last.at("visible_at").as_string().c_str()}) == "401\n");
  CHECK(admin_of(broker).groups()->empty());
  expect_failure(cli(broker, {"topic", "peek", "ordres"}), 1, "no topic");
}

TEST_CASE("a verdict by hand on a transaction whose database can answer has to be confirmed") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  Process doomed({harness::sibling_program("halfmq-shop"), "orders", "--server", broker.address(), "--orders-db",
                  test.url, "--orders", "1", "--die-after", "COMMIT"});
  REQUIRE(doomed.wait() == 128 + SIGKILL);
  const std::string id = to_string(admin_of(broker).open_transactions()->at(0).id);

  for (const auto* verdict : {"rollback", "commit"}) {
    const Finished refused = cli(broker, {"txn", verdict, id});
    expect_failure(refused, 1, "--force");
    CHECK_THAT(refused.errors, Mentions("shop-orders") && Mentions("database knows"));
  }
  expect_failure(cli(broker, {"txn", "rollback", id + "7", "--force"}), 1, "never prepared");
  succeed(broker, {"txn", "commit", id, "--force"});
  CHECK(visible(broker, "orders") == Strings{"1"});
}

TEST_CASE("beside another Boost, the scripts unpack their own headers and let apt remove nothing") {
  const TemporaryDirectory scratch;
  // These functions stand in for a Debian 12 that has only Boost 1.74.
  Process shell({"bash", "-euc", R"(
    cd "$1"
    dpkg-query() { [[ $* == *'libboost1.*-dev' ]] && echo 'installed libboost1.74-dev'; }
    dpkg-deb() { mkdir -p "$3/usr"; }
    apt-get() { :; }
    env() { echo "$*" >>commands; }
    sudo() { "$@"; }
    source "$2/scripts/packages.sh"
    is_debian_12() { :; }
    require_boost
    echo "$Boost_ROOT")",
                 "-", scratch.path(), HALFMQ_SOURCE_DIR});
  REQUIRE(shell.wait() == 0);
  CHECK(shell.output() == scratch / "build/boost/usr\n");
  const std::string commands = harness::read_file(scratch / "commands");
  for (const std::string& line : lines_of(commands)) {
    if (line.find("apt-get install") != std::string::npos)
      CHECK_THAT(line, Mentions("--no-remove") && !Mentions("-dev"));
  }
  CHECK_THAT(commands, Mentions("apt-get install") && Mentions("download -qq libboost1.81-dev"));
}

TEST_CASE("the broker outlives SIGHUP") {
  BrokerProcess broker;
  broker.process().signal(SIGHUP);
  CHECK(broker.stop(SIGTERM) == 0);
}

TEST_CASE("the broker serves while nobody reads its log, says how much it dropped, and stops") {
  const TemporaryDirectory scratch;
  const harness::ReservedPort port;
  REQUIRE(::mkfifo((scratch / "log").c_str(), S_IRWXU) == 0);
  const Socket log(::open((scratch / "log").c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  Process broker({"bash", "-c",
                  R"(exec "$1" --data-dir "$2/data" --listen "$3" --rocketmq-listen off --admin-listen off >"$2/log")",
                  "-", harness::sibling_program("halfmq-broker"), scratch.path(), port.address()});
  // Each logs a line, and changes nothing.
  Admin admin = Admin::connect(to(port.address())).value();
  admin.create_group("stock").value();
  const auto log_lines = [&](int count) {
    for (int line = 0; line < count; ++line) admin.purge("stock").value();
  };
  log_lines(12'000);

  std::string text;
  CHECK(wait_until([&] {
    std::string some(1U << 16U, '\0');
    text += some.substr(
        0, static_cast<std::size_t>(std::max<ssize_t>(::read(log.descriptor(), some.data(), some.size()), 0)));
    return text.find("log line(s)") != std::string::npos;
  }));
  log_lines(2000);
  broker.signal(SIGTERM);
  CHECK(broker.wait() == 0);
}

TEST_CASE("a copy of a running broker serves a whole prefix, or refuses to start") {
  const BrokerProcess original;
  std::atomic<int> confirmed = 0;
  const std::jthread load([&](const std::stop_token& stop) {
    auto producer = Producer::connect({.connection = to(original)}).value();
    // So many keys make checkpoints frequent.
    while (!stop.stop_requested() && confirmed < 3000 &&
           producer.send({.topic = "orders", .body = std::to_string(confirmed + 1), .keys = numbers(1, 1000)}).ok())
      ++confirmed;
  });
  for (int round = 1; round <= 5; ++round) {
    REQUIRE(wait_until([&] { return confirmed >= 20 * round; }));
    BrokerProcess copy;
    copy.stop(SIGTERM);
    std::filesystem::remove_all(copy.data_dir());
    std::filesystem::create_directory(copy.data_dir());
    const int before = confirmed;
    // The log first, so that the index is ahead of it.
    for (const auto* part : {"FORMAT", "log", "index"})
      Process({"cp", "-r", original.data_dir() / part, copy.data_dir()}).wait();

    try {
      copy.start();
    } catch (const std::runtime_error& refusal) {
      CHECK_THAT(refusal.what(), Mentions("damaged") || Mentions("missing") || Mentions("cannot open the index"));
      continue;
    }
    const Strings bodies = lines_of(succeed(copy, {"topic", "peek", "orders", "--from", "oldest"}));
    CHECK(bodies == numbers(1, std::max(before, static_cast<int>(bodies.size()))));
  }
}

TEST_CASE("the scrub finds damage in the log before a consumer does, and it shows in the metrics") {
  BrokerProcess broker;
  send_all(broker, "orders", {"<damaged>", "intact"});
  broker.stop(SIGTERM);
  const auto segment = broker.data_dir() / "log/00000000000000000000.log";
  std::string bytes = harness::read_file(segment);
  bytes.at(bytes.find("<damaged>")) = '\0';
  std::ofstream(segment, std::ios::binary) << bytes;
  broker.start();

  CHECK_THAT(log_with(broker, "is damaged at byte"), Mentions("halfmq-broker repair"));
  CHECK(figure(broker, "log_damaged") == 1);
  CHECK(succeed(broker, {"consume", "orders", "--group", "stock", "--count", "1"}) == "intact\n");
  CHECK(figure(broker, "damaged_reads_total") == 1);
}

TEST_CASE("clients that stall while they hold the memory budget are sent away, so that the others go on") {
  BrokerProcess broker({"--memory-budget", "64MB"});
  const Message large{.topic = "orders", .body = std::string(4'000'000, 'x')};
  auto producer = Producer::connect({.connection = to(broker)}).value();
  std::list<Socket> stalled;

  SECTION("they stop reading") {
    wire::Request request;
    auto& subscribe = *request.mutable_subscribe();
    subscribe.set_group("stalled");
    subscribe.add_sources()->set_topic("orders");
    subscribe.set_credit(100);
    subscribe.set_lease_ms(3'600'000);
    for (int count = 0; count < 12; ++count)
      stalled.emplace_back(broker.address()).write(greeting_frame() + frame_of(request));
    REQUIRE(wait_until([&] { return progress(broker, "stalled").consumers == 12; }));
    for (int count = 0; count < 40; ++count) producer.send(large).value();
    CHECK(figure(broker, "buffer_bytes") < 64e6);
    CHECK(visible(broker, "orders").size() == 40);
  }
  SECTION("they stop in the middle of a frame") {
    stalled.emplace_back(broker.address()).write(greeting_frame() + std::string("\x01\0\0\0", 4));
    REQUIRE(wait_until([&] { return figure(broker, "buffer_bytes") > 16e6; }));
    CHECK(producer.send(large).ok());
  }
  log_with(broker, "holds memory that others wait for");
}

TEST_CASE("a client that does not sign in is sent away") {
  BrokerProcess broker;
  const Socket stranger(broker.address());
  stranger.write(greeting_frame().substr(0, 5));
  CHECK_THAT(stranger.read(), Mentions("not signed in"));
  log_with(broker, "has not signed in");
}

TEST_CASE("failed sign-ins slow their address on every listener, but not who has signed in") {
  const Secrets secrets;
  const BrokerProcess broker({"--users-file", secrets.users});
  ConnectionOptions connection = to(broker);
  connection.user = "root";
  connection.password = Secrets::password_of("root");
  Admin admin = Admin::connect(connection).value();

  // There are twenty free failures, and then one in half a second. A slow machine can only make it take longer.
  const auto start = std::chrono::steady_clock::now();
  for (const std::string& guess : numbers(1, 22))
    CHECK(http(broker, "/api/overview", {"--user", "root:" + guess}).status == 401);
  for (const std::string& guess : numbers(23, 24)) {
    connection.password = guess;
    CHECK(Admin::connect(connection).error().code == ErrorCode::forbidden);
  }
  CHECK(std::chrono::steady_clock::now() - start >= 1900ms);

  CHECK(admin.topics().ok());
  CHECK(http(broker, "/api/overview", {"--user", "root:" + Secrets::password_of("root")}).status == 200);
}

}  // namespace
}  // namespace halfmq::test
