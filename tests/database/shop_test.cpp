// Kills the example shop's real processes at each step of both protocols, and audits the databases afterwards.
#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

class Shop {
 public:
  explicit Shop(Dialect dialect) : orders(dialect), stock(dialect) {}

  [[nodiscard]] Strings command(Strings words) const {
    words.insert(words.begin(), harness::sibling_program("halfmq-shop"));
    words.insert(words.end(), {"--server", broker.address(), "--orders-db", orders.url, "--stock-db", stock.url});
    return words;
  }

  [[nodiscard]] std::unique_ptr<Process> start(Strings words) const {
    auto service = std::make_unique<Process>(command(std::move(words)));
    REQUIRE(wait_until([&] { return service->output() == "ready\n" || service->status(); }));
    CAPTURE(service->errors());
    REQUIRE(service->output() == "ready\n");
    return service;
  }

  [[nodiscard]] bool passes_audit(int placed) const {
    const auto audit = command(placed == 0 ? Strings{"audit"} : Strings{"audit", "--orders", std::to_string(placed)});
    return Process(audit).wait() == 0;
  }

  // Waits until nothing is on its way any more.
  void quiesce() const {
    auto admin = admin_of(broker);
    const auto quiet = [&] {
      return admin.open_transactions()->empty() && progress(broker, "shop-stock").backlog == 0 &&
             admin.open_transactions()->empty() && progress(broker, "shop-orders").backlog == 0;
    };
    REQUIRE(wait_until(quiet));
  }

  TestDatabase orders;
  TestDatabase stock;
  const BrokerProcess broker{
      {"--first-check-after", "1h", "--check-interval", "20ms"}};  // Only a death brings a check.
};

TEST_CASE("when payments race their timeouts, exactly one of each pair wins") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  const Finished drill = run("halfmq-reserve", {"--server", broker.address(), "--database", test.url, "--orders", "200",
                                                "--items", "1000", "--timeout", "30ms"});
  CHECK(drill.status == 0);
  CHECK_THAT(drill.output, Mentions("retry rate") && Mentions("lock wait"));
  const auto paid = test.count("reserve_orders WHERE state = 'paid'");
  CHECK(paid + test.count("reserve_orders WHERE state = 'released' AND version = 1") == 200);
  CHECK(test.count("reserve_stock WHERE frozen = 0 AND free = " + std::to_string(1000 - paid)) == 1);
}

TEST_CASE("a producer killed at each step leaves a message if and only if it leaves a row") {
  const Shop shop(EACH_DIALECT);
  const auto stock = shop.start({"stock"});
  int placed = 0;
  for (const std::string step : {"SAVEPOINT", "INTO halfmq_request", "INTO shop_orders", "RELEASE",
                                 "UPDATE halfmq_request", "INTO halfmq_marker", "COMMIT"}) {
    for (const std::string when : {"--die-before", "--die-after"}) {
      CAPTURE(step, when);
      const std::string next = std::to_string(placed + 1);
      REQUIRE(Process(shop.command({"orders", "--from", next, "--orders", next, when, step})).wait() == 128 + SIGKILL);
      if (step == "COMMIT" && when == "--die-after") ++placed;

      const auto sibling = shop.start({"orders"});
      shop.quiesce();
      CHECK(shop.orders.count("shop_orders") == placed);
      CHECK(visible(shop.broker, "orders") == numbers(1, placed));
    }
  }
  CHECK(shop.passes_audit(1));
}

TEST_CASE("a consumer killed at each step has one effect and publishes once") {
  const Shop shop(EACH_DIALECT);
  int placed = 0;
  for (const std::string step :
       {"SAVEPOINT", "INTO halfmq_dedup", "UPDATE shop_stock", "RELEASE", "INTO halfmq_marker", "COMMIT"}) {
    for (const std::string when : {"--die-before", "--die-after"}) {
      CAPTURE(step, when);
      const auto orders = shop.start({"orders", "--orders", std::to_string(++placed)});
      REQUIRE(Process(shop.command({"stock", "--items", "11", when, step})).wait() == 128 + SIGKILL);

      const auto stock = shop.start({"stock"});
      shop.quiesce();
      CHECK(visible(shop.broker, "order-results") == numbers(1, placed));
      CHECK(shop.passes_audit(placed));
    }
  }
  CHECK(shop.orders.count("shop_orders WHERE status = 'cancelled'") == 1);
}

TEST_CASE("the shop's audit finds a lost order, a double deduction and overselling") {
  const Shop shop(Dialect::sqlite);
  const auto stock = shop.start({"stock", "--items", "2"});
  const auto orders = shop.start({"orders", "--orders", "3"});
  REQUIRE(wait_until([&] { return shop.passes_audit(3); }));

  SECTION("lost") { shop.orders.query("UPDATE shop_orders SET status = 'placed' WHERE id = 3"); }
  SECTION("double") { shop.stock.query("INSERT INTO shop_deductions VALUES (1)"); }
  SECTION("oversold") { shop.stock.query("UPDATE shop_stock SET supplied = 1, remaining = -1"); }
  CHECK_FALSE(shop.passes_audit(3));
}

TEST_CASE("the demo passes its own checks and cleans up") {
  const TestDatabase test(EACH_DIALECT);
  const TemporaryDirectory scratch;
  Strings command{HALFMQ_SOURCE_DIR "/scripts/demo"};
  if (test.dialect != Dialect::sqlite) command.push_back(test.url);
  Process demo(command,
               {.environment = {"HALFMQ_BIN=" + harness::sibling_program(""), "TMPDIR=" + scratch.path().string()}});
  REQUIRE(wait_until([&] { return demo.status().has_value(); }, 4min));

  CAPTURE(demo.errors());
  CHECK(demo.errors().empty());
  CHECK(demo.wait() == 0);
  CHECK_THAT(demo.output(), Mentions("600 orders: 450 confirmed, 150 cancelled; 0 of 450 items left"));
  CHECK(std::filesystem::is_empty(scratch.path()));
  CHECK_THROWS_AS(test.count("shop_orders"), SqlError);
}

TEST_CASE("the database benchmark audits each of its six runs") {
  const TestDatabase test(EACH_DIALECT);
  const Finished result =
      run("halfmq-bench", {"transact", "--database", test.url, "--workers", "4", "--duration", "200ms", "--json"});
  CHECK(result.errors.empty());
  const Strings runs = lines_of(result.output);
  REQUIRE(runs.size() == 6);
  for (const auto& line : runs) {
    const auto report = boost::json::parse(line);
    CHECK(report.at("delivered") == report.at("committed"));
    CHECK(report.at("duplicated") == 0);
  }
}

}  // namespace
}  // namespace halfmq::test
