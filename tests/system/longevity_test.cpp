#include <filesystem>
#include <fstream>

#include <unistd.h>
#include "tests/support/cli.hpp"

namespace halfmq::test {
namespace {

namespace fs = std::filesystem;

std::uintmax_t log_bytes(const BrokerProcess& broker) {
  std::uintmax_t bytes = 0;
  for (const auto& file : fs::directory_iterator(broker.data_dir() / "log")) {
    std::error_code deleted;
    const auto size = file.file_size(deleted);
    bytes += deleted ? 0 : size;
  }
  return bytes;
}

Finished offline(const BrokerProcess& broker, const std::string& command) {
  return run("halfmq-broker", {command, "--data-dir", broker.data_dir()});
}

TEST_CASE("a real broker refuses at its quota, names the group, and recovers once that has read") {
  const BrokerProcess broker({"--max-log-size", "16MB", "--retention", "200ms"});
  succeed(broker, {"consume", "orders", "--group", "behind", "--idle", "1ms"});
  auto producer = Producer::connect({.connection = to(broker), .group = "shop"}).value();
  auto open = producer.prepare({{.topic = "orders", .body = "open"}}, {.checker = "none"}).value();
  const Message large{.topic = "orders", .body = std::string(200'000, 'x')};
  std::size_t accepted = 0;
  while (producer.send(large).ok()) ++accepted;
  // It does not fit even if a little garbage goes meanwhile.
  const Message larger{.topic = "orders", .body = std::string(1'000'000, 'x')};
  CHECK(wait_until([&] {
    return producer.send(larger).error().message.find("group behind has not read " + std::to_string(accepted)) !=
           std::string::npos;
  }));
  CHECK(log_bytes(broker) < 16'000'000);
  CHECK(open.commit().ok());

  const std::string read =
      succeed(broker, {"consume", "orders", "--group", "behind", "--count", std::to_string(accepted + 1)});
  CHECK(lines_of(read).back() == "open");
  CHECK(wait_until([&] { return log_bytes(broker) < 3'000'000; }));
  CHECK(producer.send(large).ok());
}

TEST_CASE("topic limit has a topic drop unread messages, and can be lifted") {
  const BrokerProcess broker;
  succeed(broker, {"consume", "orders", "--group", "behind", "--idle", "1ms"});
  send_all(broker, "orders", numbers(1, 9));
  expect_failure(cli(broker, {"topic", "limit", "orders", "--max-size", "1000"}), 2, "is not a size");
  succeed(broker, {"topic", "limit", "orders", "--max-size", "0.5 KiB", "--max-age", "7d"});
  CHECK(wait_until([&] { return ask(broker, {"topic", "show", "orders"}).at("messages") == 2; }));
  CHECK(ask(broker, {"topic", "show", "orders"}).at("max_age") == "7d");
  CHECK(visible(broker, "orders") == numbers(8, 9));
  expect_failure(cli(broker, {"topic", "limit", "orders"}), 2, "--no-max-age");
  succeed(broker, {"topic", "limit", "orders", "--max-age", "8d"});
  CHECK(ask(broker, {"topic", "show", "orders"}).at("max_bytes") == 512);
  succeed(broker, {"topic", "limit", "orders", "--no-max-size"});
  CHECK(ask(broker, {"topic", "show", "orders"}).at("max_bytes").is_null());
  CHECK(ask(broker, {"topic", "show", "orders"}).at("max_age") == "8d");
}

TEST_CASE("verify finds damage, and repair keeps the old bytes and reports the one message that it cost") {
  BrokerProcess broker;
  const Strings ids = lines_of(succeed(broker, {"send", "orders"}, "first\nsecond\nthird\n"));
  CHECK_THAT(offline(broker, "verify").errors, Mentions("in use"));
  broker.stop(SIGTERM);
  CHECK_THAT(offline(broker, "repair").output, Mentions("no damage"));
  CHECK(offline(broker, "verify").status == 0);

  const fs::path segment = "log/00000000000000000000.log";
  std::string bytes = harness::read_file(broker.data_dir() / segment);
  bytes.at(bytes.find("second")) = 'S';
  std::ofstream(broker.data_dir() / segment, std::ios::binary) << bytes;
  const Finished verified = offline(broker, "verify");
  CHECK(verified.status == 1);
  CHECK_THAT(verified.output, Mentions(segment.string() + ": bytes "));

  const Finished repaired = offline(broker, "repair");
  CHECK(repaired.status == 0);
  CHECK_THAT(repaired.output, Mentions("lost: message " + ids.at(1)) && Mentions("kept 2 message(s), with 1 loss"));
  CHECK(harness::read_file(broker.data_dir() / "damaged-1" / segment) == bytes);
  CHECK(offline(broker, "verify").status == 0);
  broker.start();
  send_all(broker, "orders", {"fourth"});
  CHECK(visible(broker, "orders") == Strings{"first", "third", "fourth"});
  CHECK_THAT(run("halfmq-broker", {"verify", "--data-dir", broker.data_dir() / "absent"}).errors,
             Mentions("not a data directory"));
}

// Every file below `directory`, with its bytes.
std::map<fs::path, std::string> files_in(const fs::path& directory) {
  std::map<fs::path, std::string> files;
  for (const auto& file : fs::recursive_directory_iterator(directory)) {
    if (file.is_regular_file()) files[file.path()] = harness::read_file(file.path());
  }
  return files;
}

TEST_CASE("verify changes nothing, and reads a directory that it cannot write") {
  BrokerProcess broker;
  send_all(broker, "orders", {"first"});
  broker.stop(GENERATE(SIGTERM, SIGKILL));
  const auto before = files_in(broker.data_dir());

  // Root could write it anyway, but not without this capability.
  REQUIRE(Process({"chmod", "-R", "a-w", broker.data_dir()}).wait() == 0);
  Strings command{harness::sibling_program("halfmq-broker"), "verify", "--data-dir", broker.data_dir()};
  if (::geteuid() == 0) command.insert(command.begin(), {"setpriv", "--bounding-set=-dac_override"});
  Process verify(command);
  CHECK(verify.wait() == 0);
  CHECK_THAT(verify.output(), Mentions("no damage"));
  REQUIRE(Process({"chmod", "-R", "u+w", broker.data_dir()}).wait() == 0);
  CHECK((files_in(broker.data_dir()) == before));
}

TEST_CASE("a repair that is killed or fails at any rename can be repeated, and costs only the damaged message") {
  const std::string fault = GENERATE("signal=KILL", "error=EIO");
  // The C library and LevelDB rename with the first, the log with the second, and only the exchange takes the third.
  const std::string call = GENERATE("rename", "renameat", "renameat2", "unlinkat");
  for (int nth = 1;; ++nth) {
    CAPTURE(fault, call, nth);
    BrokerProcess broker;
    succeed(broker, {"batch"}, "orders first\norders second\norders third\n");
    broker.stop(SIGTERM);
    const fs::path segment = broker.data_dir() / "log/00000000000000000000.log";
    std::string bytes = harness::read_file(segment);
    bytes.at(bytes.find("second")) = 'S';
    std::ofstream(segment, std::ios::binary) << bytes;

    Process repair(
        {"strace", "-o", "/dev/null", "-e",
         std::string("inject=?").append(call).append(":").append(fault).append(":when=").append(std::to_string(nth)),
         harness::sibling_program("halfmq-broker"), "repair", "--data-dir", broker.data_dir()});
    const bool was_whole = repair.wait() == 0;
    // A start finishes a repair whose new log is in place.
    if (nth % 2 == 0 || offline(broker, "verify").status != 0) CHECK(offline(broker, "repair").status == 0);
    broker.start();
    CHECK(visible(broker, "orders") == Strings{"first", "third"});
    CHECK(harness::read_file(broker.data_dir() / "damaged-1/log/00000000000000000000.log") == bytes);
    CHECK_THAT(harness::read_file(broker.data_dir() / "damaged-1/lost.txt"), Mentions("lost: message"));
    if (was_whole) break;
    REQUIRE(nth < 50);
  }
}

// tests/fixtures/README.md says what it holds.
TEST_CASE("a data directory of each format opens whole") {
  const std::string fixture = GENERATE("format-1", "format-2");
  BrokerProcess broker;
  broker.stop(SIGTERM);
  fs::remove_all(broker.data_dir());
  fs::copy(fs::path(HALFMQ_SOURCE_DIR) / "tests/fixtures" / fixture, broker.data_dir(), fs::copy_options::recursive);
  CHECK(offline(broker, "verify").status == 0);
  broker.start();
  CHECK(harness::read_file(broker.data_dir() / "FORMAT") == "halfmq 2\n");

  Admin admin = admin_of(broker);
  CHECK(admin.topic("orders")->gone == 1);
  CHECK(admin.topic("orders")->pending == 1);
  if (fixture == "format-2") CHECK(visible(broker, "news") == Strings{"migrated"});
  CHECK(admin.topic("clicks")->limits.max_bytes == 1'000'000);
  CHECK(admin.dead_letters("stock")->at(0).failure.topic == "orders");
  CHECK(admin.redrive("stock")->done == 1);
  CHECK(admin.commit(admin.open_transactions()->at(0).id).ok());
  // Its timer is due by now, or still pending.
  CHECK(admin.trace(admin.find("reminder")->at(0))->message.value_or(Message{}).body == "timer");
  const Message unread = admin.trace(admin.find("order-2")->at(0))->message.value_or(Message{});
  CHECK(unread ==
        Message{.topic = "orders", .body = "unread", .tag = "paid", .keys = {"order-2"}, .properties = {{"k", "v"}}});
  CHECK(lines_of(succeed(broker, {"consume", "orders", "--group", "stock", "--count", "4"})) ==
        Strings{"dead", "unread", "open", "waiting"});
}

TEST_CASE("clients that flood, stall in a frame or take no messages do not hold up another") {
  const BrokerProcess broker;
  send_all(broker, "large", Strings(30, std::string(1U << 20U, 'x')));
  const Socket stalled(broker.address());
  stalled.write(std::string("\x01\0\0\0", 4) + std::string(1000, 'x'));
  auto deaf =
      Receiver::subscribe({.connection = to(broker), .group = "deaf", .topics = {"large"}, .credit = 10'000}).value();
  std::string lines;
  for (int count = 0; count < 1'000'000; ++count) lines += "y\n";
  const Process flood({harness::sibling_program("halfmq"), "--server", broker.address(), kPatientCli, "send", "flood"},
                      {.input = lines});
  REQUIRE(wait_until([&] { return !flood.output().empty() && progress(broker, "deaf").in_flight > 0; }));

  send_all(broker, "orders", numbers(1, 20));
  CHECK(visible(broker, "orders") == numbers(1, 20));
  CHECK(progress(broker, "deaf").in_flight <= 16);
}

TEST_CASE("the log works on a file system that refuses its direct writes") {
  BrokerProcess broker;
  broker.stop(SIGTERM);
  const TemporaryDirectory scratch;
  const std::string segment = broker.data_dir() / "log/00000000000000000000.log";
  Process traced({"strace", "-Dfo", scratch / "trace", "-P", segment, "-e", "inject=pwrite64:error=EINVAL:when=1",
                  harness::sibling_program("halfmq-broker"), "--data-dir", broker.data_dir(), "--listen",
                  broker.address(), "--rocketmq-listen", "off", "--admin-listen", "off"});
  std::ignore = harness::await_ready(traced);
  send_all(broker, "orders", numbers(1, 3));
  traced.signal(SIGKILL);
  traced.wait();
  CHECK(wait_until([&] { return harness::read_file(scratch / "trace").find("(INJECTED)") != std::string::npos; }));
  broker.start();
  CHECK(visible(broker, "orders") == numbers(1, 3));
}

TEST_CASE("the chaos drill passes its audit") {
  const Finished result = run("halfmq-bench", {"chaos", "--transactions", "20000", "--kills", "6", "--json"});
  CHECK(result.errors.empty());
  CHECK(json::parse(result.output).at("audit_ok") == true);
  CHECK(json::parse(result.output).at("checks") != 0);
}

TEST_CASE("the scale benchmark gets back all that it has stored") {
  const Finished result =
      run("halfmq-bench", {"scale", GENERATE("backlog", "open", "topics", "connections"), "--count", "30", "--json"});
  CHECK(result.errors.empty());
  CHECK(json::parse(result.output).at("count") == 30);
}

}  // namespace
}  // namespace halfmq::test
