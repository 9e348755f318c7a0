// Kills the checkout example's real processes, and audits the databases afterwards.
#include "tests/support/cli.hpp"
#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

// Its three services share one database, each with its own tables.
class Checkout {
 public:
  Checkout(std::string mode, Dialect dialect) : test(dialect), mode_(std::move(mode)) {
    REQUIRE(start({"set-up"})->wait() == 0);
    for (const std::string service : {"order", "stock", "account"}) serve(service);
  }

  [[nodiscard]] std::unique_ptr<Process> start(Strings words) const {
    words.insert(words.begin(), {harness::sibling_program("halfmq-checkout"), "--server", broker.address(), "--mode",
                                 mode_, "--dir", directory_.path(), "--databases", test.url});
    return std::make_unique<Process>(words);
  }

  Process& serve(const std::string& service, Strings options = {}) {
    auto& process = services_[service];
    process.reset();
    options.insert(options.begin(), {"serve", service});
    process = start(options);
    REQUIRE(wait_until([&] { return !process->output().empty() || process->status(); }));
    return *process;
  }

  [[nodiscard]] std::unique_ptr<Process> buy(int order) const {
    return start({"buy", "--count", "1", "--from", std::to_string(order), "--timeout", "60s"});
  }

  // The failure, if there is one.
  [[nodiscard]] std::string audit() const {
    auto admin = admin_of(broker);
    REQUIRE(wait_until([&] { return admin.open_workflows()->empty(); }));
    const auto process = start({"audit"});
    return process->wait() == 0 ? "" : process->output();
  }

  TestDatabase test;
  const BrokerProcess broker;

 private:
  std::string mode_;
  TemporaryDirectory directory_;
  std::map<std::string, std::unique_ptr<Process>> services_;
};

// Has the service die around each statement, for an order that can be paid and for one that cannot.
void kill_at_each(Checkout& shop, const std::string& service, const Strings& statements, int& order) {
  for (const std::string& statement : statements) {
    for (const std::string when : {"--die-before", "--die-after"}) {
      CAPTURE(service, statement, when);
      Process& doomed = shop.serve(service, {when, statement});
      const auto buyer = shop.buy(order += 5);
      REQUIRE(doomed.wait() == 128 + SIGKILL);
      shop.serve(service);
      REQUIRE(buyer->wait() == 0);
      CHECK(shop.audit().empty());
      const bool completed =
          shop.test.count("checkout_orders WHERE state = 'completed' AND id = " + std::to_string(order)) == 1;
      CHECK_THAT(buyer->output(), Mentions(completed ? "completed" : "cancelled"));
    }
  }
}

TEST_CASE("a saga or a TCC transaction ends unaided when a participant is killed at each boundary") {
  Checkout shop(GENERATE("saga", "tcc"), Dialect::sqlite);
  int order = 0;
  for (const std::string service : {"order", "stock", "account"})
    kill_at_each(shop, service, {"COMMIT", "RELEASE"}, order);
  // Twice, so that completing and cancelling each meet both deaths.
  for (int round = 0; round < 2; ++round) kill_at_each(shop, "order", {"SET state"}, order += 5);
}

TEST_CASE("a two-phase commit ends unaided when a participant is killed at each boundary") {
  const Dialect dialect = EACH_SERVER;
  Checkout shop("two-phase", dialect);
  int order = 0;
  kill_at_each(shop, "stock", {"RELEASE", "PREPARE"}, order);
  order += 1;
  kill_at_each(shop, "account", {"COMMIT"}, order);
}

TEST_CASE("the checkout's audit finds an open order, lost money and frozen stock") {
  const Checkout shop("saga", Dialect::sqlite);
  REQUIRE(shop.start({"buy"})->wait() == 0);
  REQUIRE(shop.audit().empty());
  shop.test.query("UPDATE checkout_orders SET state = 'processing' WHERE id = 10");
  shop.test.query("UPDATE checkout_accounts SET available = available - 1 WHERE id = 3");
  shop.test.query("UPDATE checkout_stock SET frozen = 1 WHERE id = 7");
  CHECK_THAT(shop.audit(), Mentions("order 10") && Mentions("checkout_accounts 3 ") && Mentions("checkout_stock 7 "));
}

TEST_CASE("the shop drill passes its audit with every process killed") {
  using Choice = std::pair<std::string, Dialect>;
  const auto [mode, dialect] =
      GENERATE(Choice{"saga", Dialect::sqlite}, Choice{"message", Dialect::sqlite}, Choice{"local", Dialect::sqlite},
               Choice{"tcc", Dialect::mysql}, Choice{"two-phase", Dialect::postgresql});
  CAPTURE(mode);
  const TestDatabase test(dialect);
  Strings arguments{"shop", "--mode", mode, "--duration", "3s", "--kills", "5", "--in-flight", "8", "--json"};
  if (dialect != Dialect::sqlite) arguments.insert(arguments.end(), {"--database", test.url});
  const Finished drill = run("halfmq-bench", arguments);
  CHECK(drill.errors.empty());
  CHECK(json::parse(drill.output).at("faults") == json::array());
}

TEST_CASE("the saga benchmark keeps a rate") {
  const Finished bench = run("halfmq-bench", {"saga", "--rate", "500", "--duration", "200ms", "--json"});
  CHECK(bench.status == 0);
  CHECK(json::parse(bench.output).at("sagas") == 100);
}

}  // namespace
}  // namespace halfmq::test
