#include "tests/support/cli.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("consume acknowledges exactly what it printed") {
  BrokerProcess broker;
  CHECK(lines_of(succeed(broker, {"send", "orders"}, "1\n2\n3\n4\n5\n")).size() == 5);
  CHECK(succeed(broker, {"consume", "orders", "--group", "g", "--count", "2"}) == "1\n2\n");
  broker.stop(SIGKILL);
  broker.start();
  CHECK(ask(broker, {"consume", "orders", "--group", "g", "--count", "1"}).at("attempt") == 1);
  CHECK(succeed(broker, {"consume", "orders", "--group", "g", "--count", "2"}) == "4\n5\n");
  CHECK(succeed(broker, {"consume", "orders", "--group", "g", "--idle", "100ms"}).empty());
}

TEST_CASE("consume acknowledges nothing that it could not print") {
  const BrokerProcess broker;
  send_all(broker, "orders", {"paid"});
  Process full({"bash", "-c", "exec \"$@\" >/dev/full", "bash", harness::sibling_program("halfmq"), "--server",
                broker.address(), kPatientCli, "consume", "orders", "--group", "g"});
  CHECK(full.wait() == 1);
  CHECK_THAT(full.errors(), Mentions("cannot write to standard output"));
  CHECK(progress(broker, "g").backlog == 1);
  CHECK(progress(broker, "g").retrying == 0);
}

TEST_CASE("consume runs until it is interrupted, and then exits 0") {
  const BrokerProcess broker;
  Process consumer({harness::sibling_program("halfmq"), kPatientCli, "consume", "orders", "--group", "g"},
                   {.environment = {"HALFMQ_SERVER=" + broker.address()}});
  send_all(broker, "orders", {"paid"});
  REQUIRE(wait_until([&] { return consumer.output() == "paid\n"; }));
  consumer.signal(SIGINT);
  CHECK(consumer.wait() == 0);
  CHECK(progress(broker, "g").backlog == 0);
}

TEST_CASE("lines saved on Windows, or with gaps, send the same messages") {
  const BrokerProcess broker;
  succeed(broker, {"send", "orders"}, "\xEF\xBB\xBFone\r\n\r\n two \r\n\nthree");
  CHECK(visible(broker, "orders") == Strings{"one", " two ", "three"});
  expect_failure(cli(broker, {"send", "orders"}, std::string("\xFF\xFEo\0", 4)), 1, "UTF-16");
}

TEST_CASE("an overlong line fails by its number, after the lines before it") {
  const std::size_t excess = GENERATE(1U, 1000U);
  const BrokerProcess broker;
  const Finished result =
      cli(broker, {"send", "orders"}, "fits\n" + std::string((4U << 20U) + excess, 'x') + "\nnever\n");
  CHECK(result.status == 1);
  CHECK(lines_of(result.output).size() == 1);
  CHECK_THAT(result.errors, Mentions("line 2") && Mentions("4194304"));
  CHECK(visible(broker, "orders") == Strings{"fits"});
}

TEST_CASE("a message's attributes and a binary body come out in JSON") {
  const BrokerProcess broker;
  const auto sent = ask(broker, {"send", "orders", "--tag", "付款", "--key", "a", "--key", "b", "--property", "k=v=w",
                                 "--ordering-key", "17", "say \"hi\"\n"});
  succeed(broker, {"send", "orders", "--file", "-"}, std::string("\0\xff\n", 3));
  succeed(broker, {"send", "orders", ""}, "not read");

  const Strings lines = lines_of(succeed(broker, {"--json", "consume", "orders", "--group", "g", "--count", "3"}));
  REQUIRE(lines.size() == 3);
  const auto first = json::parse(lines[0]);
  CHECK(first.at("id") == sent.at("id"));
  CHECK(first.at("body") == "say \"hi\"\n");
  CHECK(first.at("tag") == "付款");
  CHECK(first.at("keys") == json::parse(R"(["a", "b"])"));
  CHECK(first.at("properties").at("k") == "v=w");
  CHECK(first.at("ordering_key") == "17");
  CHECK(json::parse(lines[1]).at("body_base64") == "AP8K");
  CHECK(json::parse(lines[2]).at("body").as_string().empty());
}

TEST_CASE("a transaction is prepared, listed, decided and shown from the command line") {
  BrokerProcess broker({"--stuck-after", "1ms"});
  const std::string kept = lines_of(succeed(broker, {"txn", "prepare", "orders", "kept", "--group", "shop"})).at(0);
  const std::string dropped =
      lines_of(succeed(broker, {"txn", "prepare", "orders", "dropped", "--group", "other"})).at(0);
  broker.stop(SIGKILL);
  broker.start();

  CHECK_THAT(succeed(broker, {"txn", "list"}), Mentions(kept) && Mentions(dropped));
  CHECK(ask(broker, {"txn", "list", "--stuck", "--group", "shop"}).as_array().size() == 1);
  CHECK(ask(broker, {"topic", "list"}).at(0).at("open") == 2);
  CHECK_THAT(succeed(broker, {"topic", "list"}), Mentions("RMQ_SYS_TRANS_HALF_TOPIC  1       2         0        2"));

  for (int repeat = 0; repeat < 2; ++repeat) {
    CHECK(succeed(broker, {"txn", "commit", kept}) == "committed " + kept + "\n");
    CHECK(ask(broker, {"txn", "rollback", dropped}).at("state") == "rolled_back");
  }
  expect_failure(cli(broker, {"txn", "rollback", kept}), 1, "already committed by an operator");
  expect_failure(cli(broker, {"txn", "show", "0000000000000001-1"}), 1, "forgotten");
  expect_failure(cli(broker, {"txn", "show", "17"}), 2, "is not a transaction id");
  CHECK(ask(broker, {"txn", "show", kept + ".0"}).at("decided_by") == "operator");
  CHECK(ask(broker, {"txn", "list"}).as_array().empty());
  CHECK(visible(broker, "orders") == Strings{"kept"});
}

TEST_CASE("topics and groups are created, shown and deleted, but not without asking") {
  const BrokerProcess broker;
  succeed(broker, {"topic", "create", "orders", "--queues", "010"});
  succeed(broker, {"group", "create", "stock", "--max-attempts", "3", "--retry-delay", "2s"});
  send_all(broker, "orders", numbers(1, 3));
  succeed(broker, {"consume", "orders", "--group", "stock", "--count", "1"});

  CHECK(ask(broker, {"topic", "show", "orders"}).at("queues") == 10);
  CHECK(ask(broker, {"group", "show", "stock"}).at("retry_delay_ms") == 2000);
  CHECK_THAT(succeed(broker, {"group", "list"}),
             Catch::Matches("NAME   CONSUMERS  BACKLOG  DEAD LETTERS  PAUSED  OLDEST AT +TROUBLE\nstock  0          2  "
                            "      0             no      2.*Z  no_consumers\n"));
  for (const auto& [noun, name] : {std::pair{"group", "stock"}, std::pair{"topic", "orders"}}) {
    expect_failure(cli(broker, {noun, "delete", name}, "y\n"), 1, "without --force");
    succeed(broker, {noun, "delete", name, "--force"});
    expect_failure(cli(broker, {noun, "show", name}), 1, "there is no");
  }
}

TEST_CASE("the exit status tells bad usage from a refusal") {
  BrokerProcess broker;
  expect_failure(cli(broker, {}), 2, "needs a command");
  expect_failure(cli(broker, {"topic"}), 2, "list, show, peek, create, widen, limit, delete");
  expect_failure(cli(broker, {"consume", "orders"}), 2, "--group");
  expect_failure(cli(broker, {"consume", "orders", "--gruop", "g"}), 2, "did you mean '--group'?");
  CHECK_THAT(cli(broker, {"topic", "list", "postgresql://u:hunter2@h/db"}).errors,
             Mentions("not expected") && !Mentions("hunter2"));
  for (const auto* body : {"-hello", "-h and more"})
    expect_failure(cli(broker, {"send", "orders", body}), 2, "put -- before");
  succeed(broker, {"send", "orders", "--", "-hello"});
  CHECK(visible(broker, "orders") == Strings{"-hello"});
  CHECK_THAT(succeed(broker, {"send", "-h"}), Mentions("Usage"));
  expect_failure(cli(broker, {"txn", "prepare", "orders", "--group", "g"}), 2, "needs a BODY");
  expect_failure(cli(broker, {"consume", "orders", "--group", "g", "--count", "-1"}), 2, "whole number");
  expect_failure(cli(broker, {"send", "bad topic", "x"}), 1, "may hold only");
  expect_failure(cli(broker, {"send", "orders", "x", "--property", "novalue"}), 2, "NAME=VALUE");
  expect_failure(run("halfmq", {"--server", "nowhere", "topic", "list"}), 2, "is not HOST:PORT");
  broker.process().signal(SIGSTOP);
  expect_failure(cli(broker, {"--timeout", "100ms", "topic", "list"}), 1, "did not answer in time");
}

TEST_CASE("the benchmark runs its own broker and audits every message") {
  const Finished result = run("halfmq-bench", {"txn", "--duration", "300ms", "--in-flight", "16", "--json"});
  REQUIRE(result.status == 0);
  const auto report = json::parse(result.output);
  CHECK(report.at("committed").as_int64() >= 16);
  CHECK(report.at("delivered") == report.at("committed"));
  CHECK(report.at("lost") == 0);
  CHECK(report.at("duplicated") == 0);
  CHECK(report.at("txn_per_s").as_int64() > 0);
  CHECK(report.at("latency_us").at("p50").as_int64() <= report.at("latency_us").at("p99").as_int64());
}

}  // namespace
}  // namespace halfmq::test
