#include <filesystem>
#include <fstream>
#include <list>
#include <set>

#include "tests/support/real.hpp"

namespace halfmq::test {
namespace {

namespace fs = std::filesystem;

void expect_one_line_error(const Finished& result, const std::string& cause) {
  CHECK(result.status != 0);
  CHECK(lines_of(result.errors).size() == 1);
  CHECK_THAT(result.errors, Mentions(cause));
}

void flip_byte(const fs::path& file, std::size_t offset) {
  std::string bytes = harness::read_file(file);
  bytes.at(offset) ^= 0x55;
  std::ofstream(file, std::ios::binary) << bytes;
}

TEST_CASE("SIGTERM drains, exits 0 and costs a consumer no attempt") {
  BrokerProcess broker;
  send_all(broker, "orders", {"held"});
  auto receiver = Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}).value();
  REQUIRE(wait_until([&] { return progress(broker, "stock").in_flight == 1; }));
  const Socket mute(broker.address());  // Neither reads nor closes.

  CHECK(broker.stop(GENERATE(SIGTERM, SIGINT)) == 0);
  CHECK_THAT(broker.process().output(), Mentions("stopped"));
  broker.start();
  CHECK(receiver.receive(kPatience)->message().attempt == 1);
}

TEST_CASE("a broker that cannot start says why in one line") {
  const BrokerProcess running;
  const TemporaryDirectory scratch;
  const auto start = [&](const std::string& directory, const std::string& listen, Strings more = {}) {
    more.insert(more.end(), {"--data-dir", directory, "--listen", listen});
    return run("halfmq-broker", more, {.environment = {"HALFMQ_ROCKETMQ_LISTEN=off", "HALFMQ_ADMIN_LISTEN=off"}});
  };
  const std::string free = "127.0.0.1:0";
  const std::string fresh = scratch / "data";

  expect_one_line_error(start(running.data_dir(), free), "is in use by another broker");
  expect_one_line_error(start(fresh, running.address()), running.address() + ": Address already in use");
  expect_one_line_error(start(fresh, free, {"--frist-check-after=1s"}), "--frist-check-after");
  expect_one_line_error(start(fresh, free, {"--check-interval", "5"}), "'5' is not a duration");
  expect_one_line_error(start(fresh, free, {"--check-interval", "0s"}), "is not between 1ms and");
  expect_one_line_error(start(fresh, free, {"--config", scratch / "absent.toml"}), "absent.toml");
  expect_one_line_error(start(fresh, free, {"--admin-listen", running.admin_address()}), "in use (see --admin-listen)");
  expect_one_line_error(start(fresh, free, {"--rocketmq-listen", running.rocketmq_address()}),
                        "in use (see --rocketmq-listen)");
  expect_one_line_error(start(fresh, free, {"--rocketmq-listen", "192.0.2.1:0"}), "--allow-anonymous");
  expect_one_line_error(start(fresh, free, {"--rocketmq-advertise", "0.0.0.0:9876"}), "cannot advertise");
  expect_one_line_error(start(fresh, "off"), "no listener");
  expect_one_line_error(start(fresh, "7650"), "is not HOST:PORT");
  expect_one_line_error(start(fresh, "192.0.2.1:0"), "--allow-anonymous");
  expect_one_line_error(start(fresh + "/FORMAT", free), "is not a directory");
  std::ofstream(fresh + "/FORMAT") << "halfmq 9\n";
  expect_one_line_error(start(fresh, free), "has format 'halfmq 9'");
  if (::geteuid() == 0) {  // Nobody else gets into another user's directory.
    REQUIRE(::chown((fresh + "/log").c_str(), 1, 1) == 0);
    expect_one_line_error(start(fresh, free, {"repair"}), "sudo -u '#1'");
  }

  send_all(running, "orders", {"still served"});
}

TEST_CASE("a flag beats the environment, which beats the config file, however that was saved") {
  const TemporaryDirectory scratch;
  const std::string config = scratch / "halfmq.toml";
  std::ofstream(config) << "\xEF\xBB\xBF# Saved on Windows.\r\ndata_dir = '" << scratch / "file"
                        << "'\r\nlisten = \"127.0.0.1:0\"\r\ncheck-interval = \"1.5 S\"\r\nallow-anonymous = false\r\n";
  const auto start = [&](Strings flags, Strings environment) {
    flags.insert(flags.begin(), {harness::sibling_program("halfmq-broker"), "--config", config, "--admin-listen", "off",
                                 "--rocketmq-listen", "off"});
    Process broker(flags, {.environment = std::move(environment)});
    std::ignore = harness::await_ready(broker);
    return broker.output();
  };
  const std::string variable = "HALFMQ_DATA_DIR=" + scratch / "environment";

  CHECK_THAT(start({}, {}), Mentions(scratch / "file"));
  CHECK_THAT(start({}, {variable}), Mentions(scratch / "environment"));
  CHECK_THAT(start({"--data-dir", scratch / "flag"}, {variable}), Mentions(scratch / "flag"));
  CHECK_THAT(start({}, {"HALFMQ_DATADIR=x"}), Mentions("unknown setting 'HALFMQ_DATADIR'"));
  CHECK(fs::status(scratch / "file").permissions() == fs::perms::owner_all);
}

TEST_CASE("a fault in the config file is named with its line") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"\nlisen = 'x'", "halfmq.toml:2: unknown setting 'lisen'"},
      {"check-interval = 5", "halfmq.toml:1: --check-interval: '5' is not a duration"},
      {"check-interval = 5s", "go in quotes"},
      {"stuck-after = '1s'\nstuck_after = '2s'", "halfmq.toml:2: stuck-after is set twice"},
      {"[broker]\nlisten = 'x'", "unknown setting 'broker'"},
  }));
  const TemporaryDirectory scratch;
  std::ofstream(scratch / "halfmq.toml") << text;
  expect_one_line_error(run("halfmq-broker", {"--config", scratch / "halfmq.toml", "--data-dir", scratch / "data",
                                              "--listen", "127.0.0.1:0"}),
                        cause);
}

TEST_CASE("garbage on one socket gets a refusal, and other clients carry on") {
  const BrokerProcess broker;
  auto producer = Producer::connect({.connection = to(broker)}).value();
  const Socket stalled(broker.address());
  stalled.write(std::string("\0\x10\0\0half a frame", 16));
  const Socket browser(broker.address());
  browser.write("GET / HTTP/1.1\r\n" + std::string(50'000, 'x'));

  CHECK_THAT(browser.read(), Mentions("malformed frame"));
  CHECK(browser.read().empty());
  CHECK(producer.send({.topic = "orders", .body = "served"}).ok());
}

TEST_CASE("a missing or damaged index is rebuilt from the log") {
  BrokerProcess broker;
  REQUIRE(cli(broker, {"send", "orders"},
              [] {
                std::string lines;
                for (const auto& number : numbers(1, 5000)) lines += number + "\n";
                return lines;
              }())
              .status == 0);
  REQUIRE(cli(broker, {"consume", "orders", "--group", "stock", "--count", "4990"}).status == 0);
  for (int round = 0; round < 2; ++round, broker.start())
    REQUIRE(broker.stop(SIGTERM) == 0);  // Makes LevelDB write a table.
  REQUIRE(broker.stop(SIGTERM) == 0);

  const fs::path index = broker.data_dir() / "index";
  const auto table = *std::find_if(fs::directory_iterator(index), {},
                                   [](const auto& file) { return file.path().extension() == ".ldb"; });
  SECTION("deleted") { fs::remove_all(index); }
  SECTION("without its CURRENT file") { fs::remove(index / "CURRENT"); }
  SECTION("with a garbled CURRENT file") { std::ofstream(index / "CURRENT") << "nonsense"; }
  SECTION("without a table") { fs::remove(table); }
  SECTION("with a table cut short") { fs::resize_file(table, table.file_size() / 2); }
  SECTION("with a bad block that only a consumer reads") { flip_byte(table, table.file_size() / 4); }
  broker.start();

  // If the damage is found while serving, clients see a restart, and may get a message twice.
  std::set<std::string> bodies;
  CHECK(wait_until([&] {
    for (const auto& body : lines_of(cli(broker, {"consume", "orders", "--group", "audit", "--idle", "500ms"}).output))
      bodies.insert(body);
    return bodies.size() == 5000;
  }));
  CHECK(progress(broker, "stock").backlog == 10);
}

TEST_CASE("a torn tail is erased, but damage to synced data stops the start") {
  BrokerProcess broker;
  send_all(broker, "orders", {"first", "second"});
  broker.stop(SIGKILL);
  const fs::path segment = broker.data_dir() / "log" / "00000000000000000000.log";

  std::ofstream(segment, std::ios::app) << "half a batch";
  broker.start();
  CHECK_THAT(broker.process().output(), Mentions("erased an unfinished write"));
  CHECK(visible(broker, "orders") == Strings{"first", "second"});

  broker.stop(SIGKILL);
  flip_byte(segment, harness::read_file(segment).find("first"));
  CHECK_THROWS_WITH(broker.start(), Mentions(segment.string() + " is damaged at byte"));
}

// A broker's command, to run under a limit such as "-n 64".
Strings limited(const std::string& limit, const std::string& data_dir) {
  return {"bash",
          "-c",
          "trap '' XFSZ; ulimit " + limit + "; exec \"$@\"",
          "bash",
          harness::sibling_program("halfmq-broker"),
          "--data-dir",
          data_dir,
          "--listen=127.0.0.1:0",
          "--rocketmq-listen=off",
          "--admin-listen=off"};
}

TEST_CASE("idle connections cannot take the files that the log needs") {
  const TemporaryDirectory scratch;
  Process broker(limited("-n 64", scratch / "data"));
  const std::string address = harness::await_ready(broker);
  auto admin = Admin::connect(to(address)).value();
  {
    std::list<Socket> idle;
    while (idle.size() < 80) idle.emplace_back(address);
    REQUIRE(wait_until([&] { return broker.output().find("cannot accept more") != std::string::npos; }));
    CHECK(admin.create_topic("opens-the-first-segment").ok());
  }
  CHECK(Admin::connect(to(address)).ok());
}

TEST_CASE("a disk that refuses room ahead of the log still serves") {
  const TemporaryDirectory scratch;
  Process broker(limited("-f 256", scratch / "data"));
  auto producer = Producer::connect({.connection = to(harness::await_ready(broker))}).value();
  for (int i = 0; i < 3; ++i) REQUIRE(producer.send({.topic = "orders", .body = std::string(20'000, 'x')}).ok());
  CHECK(producer.send({.topic = "orders", .body = "served"}).ok());
  broker.signal(SIGTERM);
  CHECK(broker.wait() == 0);
}

TEST_CASE("a broker whose disk refuses a write stops, and has confirmed nothing that it lacks") {
  const TemporaryDirectory scratch;
  Process cramped(limited("-f 64", scratch / "data"));
  auto producer = Producer::connect({.connection = to(harness::await_ready(cramped))}).value();
  REQUIRE(producer.send({.topic = "orders", .body = "fits"}).ok());
  const auto refused = producer.send({.topic = "orders", .body = std::string(100'000, 'x')}, {.timeout = 1s});

  CHECK_FALSE(refused.ok());
  CHECK(cramped.wait() == 1);
  CHECK_THAT(cramped.errors(), Mentions("cannot write") && Mentions("File too large"));
  Process healthy(limited("-f unlimited", scratch / "data"));
  CHECK(Admin::connect(to(harness::await_ready(healthy)))->topic("orders")->queue_sizes ==
        std::vector<std::uint64_t>{1, 0, 0, 0});
}

}  // namespace
}  // namespace halfmq::test
