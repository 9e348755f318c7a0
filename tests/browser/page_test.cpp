#include "tests/browser/browser.hpp"
#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

constexpr auto kMarkup = "<img src=x onerror=\"document.title='broken'\">";

TEST_CASE("an operator finds an order's message in the browser, and mends what is stuck", "[interop]") {
  WorkflowRig rig(Dialect::sqlite, {"--stuck-after", "1ms"});
  const BrokerProcess& broker = rig.broker;
  const Browser browser;
  browser.open("http://" + broker.admin_address());
  browser.await("Stuck transactions");

  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 1}}).value();
  auto stock = Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}).value();
  auto producer = Producer::connect({.connection = to(broker), .group = "checkout"}).value();
  const auto open = producer
                        .prepare({{.topic = "orders",
                                   .body = R"({"order": 90001, "item": "龙井茶", "amount": 288})",
                                   .tag = "paid",
                                   .keys = {"90001"}}})
                        .value();
  producer
      .send({.topic = "blobs",
             .body = std::string("\x89PNG\0", 5),
             .keys = {kMarkup},
             .properties = {{kMarkup, kMarkup}}})
      .value();

  SECTION("a stuck transaction, and then its dead letter") {
    REQUIRE(wait_until(
        [&] { return browser.evaluate("document.querySelector('polyline').points.length").as_int64() >= 2; }));
    browser.await("Stuck transactions\n1");
    browser.click("nav", "Transactions");
    CHECK_THAT(browser.await("none connected"), Mentions("stuck") && Mentions(to_string(open.id())));
    browser.click("main", "Roll back");
    browser.confirm("Cancel", "drop its 1 message for orders");
    browser.click("main", "Commit");
    CHECK(producer.outcome(open.id())->state == TransactionState::prepared);
    browser.click("dialog", "Commit");
    browser.await("No transaction is open");

    stock.receive(kPatience)->fail("warehouse 7 did not answer");
    CHECK(cli(broker, {"consume", "orders", "--group", "mail", "--count", "1"}).status == 0);
    browser.click("nav", "Groups");
    browser.await("mail");
    browser.search("90001");
    CHECK_THAT(browser.await("warehouse 7 did not answer"),
               Mentions("龙井茶") && Mentions("committed by an operator") && Mentions("Group mail acknowledged"));
    browser.evaluate("document.querySelector('#notice button')?.click()");
    browser.set_screen(1240, 490);
    browser.photograph("readme");
    browser.click("main", "Redrive");
    browser.click("dialog", "Redrive");
    stock.receive(kPatience)->fail("still no answer");
    browser.evaluate("location.hash = 'dead-letters?group=stock'");
    browser.await("Dead letters of stock");
    browser.await("still no answer");
    browser.click("main", "Redrive all");
    browser.click("dialog", "Redrive all");
    stock.receive(kPatience)->ack().value();
    browser.search("90001");
    browser.await("Group stock acknowledged");

    browser.search(to_string(open.id()));
    browser.await("Search: " + to_string(open.id()) + "\nMessage");
    browser.search(kMarkup);
    CHECK_THAT(browser.await("89 50 4e 47 00"), Mentions(kMarkup));
    CHECK(browser.evaluate("document.images.length") == 0);
    for (const auto& [view, text] : {std::pair{"Topics", "blobs"}, {"Clients", "checkout"}}) {
      browser.click("nav", view);
      browser.await(text);
    }
  }

  SECTION("a stuck workflow") {
    std::atomic<bool> fixed = false;
    const auto refund = [&](SqlConnection&, const Step&) {
      if (!fixed) throw std::runtime_error("the bank is closed");
    };
    const auto ship = [](SqlConnection&, const Step&) { throw Refuse("sold out"); };
    const auto shop = rig.serve(Steps()
                                    .saga("create", {nothing_to_do, nothing_to_do})
                                    .saga("pay", {nothing_to_do, refund})
                                    .saga("ship", {ship, nothing_to_do}));
    rig.initiator
        .start({.id = "order 7/8",
                .steps = {{"shop", "create"}, {"shop", "pay"}, {"shop", "ship"}},
                .options = {.retry = {.max_attempts = 1, .max_delay = 1h}}})
        .value();
    browser.click("nav", "Workflows");
    browser.await("the bank is closed");
    browser.click("main", "order 7/8");
    browser.await("Retry now");
    fixed = true;
    browser.click("main", "Retry now");
    browser.click("dialog", "Retry now");
    browser.await("rolled back");
  }

  SECTION("another site can neither read nor change") {
    const std::string api = "http://" + broker.admin_address() + "/api/";
    browser.open(browser.elsewhere());
    const auto fetch = [&](const std::string& path, const std::string& options) {
      return browser.evaluate("fetch('" + path + "', " + options +
                              ").then((answer) => answer.text(), () => 'refused')");
    };
    REQUIRE(fetch(browser.elsewhere(), "{}") != "refused");
    CHECK(fetch(api + "transactions", "{}") == "refused");
    fetch(api + "transaction/commit?id=" + to_string(open.id()), "{method: 'POST', mode: 'no-cors'}");
    CHECK(producer.outcome(open.id())->state == TransactionState::prepared);
  }
}

}  // namespace
}  // namespace halfmq::test
