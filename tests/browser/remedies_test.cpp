#include "bench/harness/broker_cluster.hpp"
#include "tests/browser/browser.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

// Fills in the form that a remedy opens, and submits it.
void fill_in(const Browser& browser, const std::string& label, const std::map<std::string, std::string>& fields = {}) {
  browser.click("main", label);
  for (const auto& [name, value] : fields) browser.type("dialog [name=" + name + "]", value);
  browser.click("dialog", label);
}

TEST_CASE("an operator manages a topic and a group on the page, and the log says so", "[interop]") {
  BrokerProcess broker;
  const Browser browser;
  browser.open(broker, "topics");
  fill_in(browser, "Create a topic", {{"name", "no spaces"}});
  browser.await("Create a topic: refused");
  fill_in(browser, "Create a topic", {{"name", "orders "}, {"queues", "2"}});
  browser.click("main", "orders");
  fill_in(browser, "Add queues", {{"queues", "3"}});
  browser.await("Queues\n3");
  fill_in(browser, "Limit", {{"hours", "48"}});
  browser.confirm("Limit", "dropped, read or not");
  browser.await("Limits\n2.0\u00a0d\n");
  fill_in(browser, "Limit", {{"megabytes", "5"}});
  browser.confirm("Limit", "to 2.0\u00a0d and 5.0\u00a0MB");
  browser.await("Limits\n2.0\u00a0d and 5.0\u00a0MB");
  fill_in(browser, "Send a test message", {{"key", "17"}, {"body", "a&b\n龙井"}});
  browser.await("Sent ");
  CHECK(ask(broker, {"message", "find", "17"}).at_pointer("/0/body") == "a&b\n龙井");
  send_all(broker, "orders", numbers(1001, 1059));
  browser.click("main", "Browse its messages");
  CHECK_THAT(browser.await("1059"), !Mentions("龙井") && !Mentions("Next page"));
  browser.type("main input", "2001-01-01T00:00");
  browser.await("龙井");
  browser.click("main", "Next page");
  CHECK_THAT(browser.await("1059"), !Mentions("Next page"));

  browser.click("nav", "Groups");
  fill_in(browser, "Create a group", {{"name", "stock"}});
  browser.click("main", "stock");
  succeed(broker, {"consume", "orders", "--group", "stock", "--count", "10"});
  browser.await("no consumers");
  browser.click("main", "Pause");
  browser.confirm("Pause", "Stop delivering to stock");
  browser.click("main", "Resume");
  browser.confirm("Resume", "50 messages to handle");
  browser.await("Resumed group stock");
  fill_in(browser, "Skip");
  browser.await("skip 50 messages");
  send_all(broker, "orders", {"meanwhile"});
  browser.click("dialog", "Skip");
  browser.await("Skipped 50 messages");
  CHECK(progress(broker, "stock").backlog == 1);
  fill_in(browser, "Rewind");
  browser.confirm("Rewind", "Deliver 60 messages");
  browser.await("Rewound 60 messages");

  browser.search("STO");
  browser.click("main", "stock");
  browser.click("main", "Delete");
  browser.confirm("Delete", "a lag of 61 messages");
  browser.await("Deleted group stock");
  browser.search("orde");
  browser.click("main", "orders");
  browser.click("main", "Delete");
  browser.confirm("Delete", "its 61 messages");
  const std::string log = log_with(broker, "(HTTP) deleted topic 'orders'");
  for (const char* action :
       {"created topic 'orders'", "widened topic 'orders' to 3", "set the limits of topic 'orders'", "sent message ",
        "created group", "paused group", "resumed group", "skipped 50", "rewound 60", "deleted group"})
    CHECK_THAT(log, Mentions(std::string("(HTTP) ") + action));
}

TEST_CASE("an operator filters, selects, exports, redrives and purges dead letters on the page", "[interop]") {
  const BrokerProcess broker;
  auto producer = Producer::connect({.connection = to(broker)}).value();
  auto stock = Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}).value();
  const auto bury = [&](const std::string& key, const std::string& error) {
    producer.send({.topic = "orders", .body = "=1+1", .keys = {key}}).value();
    stock.receive(kPatience)->fail(Reject(error));
    stock.flush().value();
  };
  bury("order-1", "timeout");
  bury("order-2", "no such item");
  bury("order-3", "timeout");
  const Browser browser;
  browser.open(broker, "dead-letters?group=stock");
  browser.await("order-2");
  browser.type("main [type=search]", "timeout");
  CHECK_THAT(browser.await("1 to 2 of 2"), !Mentions("order-2") && !Mentions("Purge all"));
  fill_in(browser, "Export");
  const Strings lines = lines_of(browser.downloaded("stock-dead-letters.csv"));
  REQUIRE(lines.size() == 3);
  CHECK_THAT(lines[2], Mentions("order-3") && Mentions("\"'=1+1\""));

  browser.evaluate("document.querySelector('td [type=checkbox]').click()");
  browser.await("1 selected");
  fill_in(browser, "Export", {{"format", "jsonl"}});
  CHECK(json::parse(browser.downloaded("stock-dead-letters.jsonl")).at_pointer("/keys/0") == "order-1");
  browser.evaluate("document.querySelector('th [type=checkbox]').click()");
  browser.await("2 selected");
  browser.click("main", "Redrive selected");
  browser.confirm("Redrive selected", "Deliver 2 dead letters");
  for (const char* key : {"order-1", "order-3"}) {
    auto delivery = stock.receive(kPatience).value();
    CHECK(delivery.message().keys == Strings{key});
    delivery.ack().value();
  }

  browser.type("main [type=search]", "");
  browser.click("main", "Purge all");
  browser.await("Give up 1 dead letter");
  bury("order-4", "it died while the question was open");
  browser.click("dialog", "Purge all");
  browser.await("Purged 1 dead letter");
  CHECK(admin_of(broker).group("stock")->dead_letters == 1);
}

TEST_CASE("an operator aborts a saga, pauses it, and resolves its refund by hand on the page", "[interop]") {
  WorkflowRig rig(Dialect::sqlite);
  const auto closed = [](SqlConnection&, const Step&) { throw std::runtime_error("the bank is closed"); };
  const auto shop = rig.serve(Steps()
                                  .saga("create", {noting("created"), noting("withdrawn")})
                                  .saga("pay", {nothing_to_do, closed})
                                  .saga("ship", {closed, nothing_to_do}));
  rig.initiator
      .start({.id = "w", .steps = {{"shop", "create"}, {"shop", "pay"}, {"shop", "ship"}}, .options = unhurried()})
      .value();
  const Browser browser;
  browser.open(rig.broker, "search?q=w");
  browser.await("the bank is closed");
  browser.click("main", "Abort");
  browser.confirm("Abort", "undoes shop/create, shop/pay");
  CHECK_THAT(browser.await("shop/ship\nundone"), !Mentions("Resolve"));
  browser.click("main", "Pause");
  browser.confirm("Pause", "no more commands");
  browser.click("main", "Resolve");
  browser.confirm("Resolve", "has been undone by hand");
  browser.await("undone by hand\n");
  CHECK(rig.effects() == Strings{"w created"});
  browser.click("main", "Resume");
  browser.confirm("Resume", "go on");
  CHECK(rig.outcome("w") == "rolled_back");
  CHECK_THAT(log_with(rig.broker, "resumed workflow 'w'"),
             Mentions("asked to abort workflow") && Mentions("paused workflow") && Mentions("resolved step 2"));
}

TEST_CASE("every screen of a troubled cluster fits, wide and narrow, light and dark", "[interop]") {
  harness::BrokerCluster cluster(3, {"--stuck-after", "1s"});
  const BrokerProcess& broker = cluster[(cluster.await_whole() + 1) % 3];
  const TemporaryDirectory backups;
  REQUIRE(cli(broker, {"backup", backups / "one"}).status == 0);
  auto producer = Producer::connect({.connection = to(broker), .group = "checkout"}).value();
  auto stock =
      Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders", "refunds"}}).value();
  producer.send({.topic = "orders", .body = R"({"order": 17})", .tag = "paid", .keys = {"17"}, .ordering_key = "17"})
      .value();
  stock.receive(kPatience)->fail(Reject("no such item\n  at Stock::take(stock.cpp:41)\n  at handle(main.cpp:12)"));
  producer.send({.topic = "orders", .body = R"({"order": 17})", .tag = "shipped", .keys = {"17"}, .ordering_key = "17"})
      .value();
  send_all(broker, "refunds", numbers(1, 50));
  succeed(broker, {"consume", "orders", "--group", "mail", "--count", "2"});
  const auto open = producer.prepare({{.topic = "orders"}}).value();
  Initiator::connect(to(broker))->start({.id = "trip-17", .steps = {{"bank", "pay"}, {"hotel", "book"}}}).value();

  const Browser browser;
  for (const auto& [view, text] :
       std::vector<std::pair<std::string, std::string>>{{"overview", "stalled"},
                                                        {"transactions", "stuck"},
                                                        {"workflows", "no participant"},
                                                        {"search?q=trip-17", "Abort"},
                                                        {"search?q=17", "It is ordered after"},
                                                        {"topics", "blocked"},
                                                        {"topic?name=orders", "mail"},
                                                        {"browse?name=orders", "shipped"},
                                                        {"groups", "stalled"},
                                                        {"group?name=stock", "of refunds, for"},
                                                        {"dead-letters", "stock"},
                                                        {"dead-letters?group=stock", "stock.cpp:41"},
                                                        {"clients", "checkout"},
                                                        {"cluster", "Last elections\n"}}) {
    browser.open(broker, view);
    browser.await_that("document.querySelector('main > div')?.dataset.key.startsWith('[\"" +
                       view.substr(0, view.find('?')) + "\"')");
    browser.await(text);
    std::string name = view;
    std::ranges::replace_if(name, [](char letter) { return letter == '?' || letter == '='; }, '-');
    for (const int width : {1240, 390}) {
      for (const char* scheme : {"light", "dark"}) {
        browser.set_screen(width, 800, scheme);
        CAPTURE(view, width);
        CHECK(browser.evaluate("document.documentElement.scrollWidth <= innerWidth") == true);
        browser.photograph(name + "." + std::to_string(width) + "." + scheme);
      }
    }
  }
  CHECK_THAT(browser.await("can lose 1 more node"), Mentions("follower") && !Mentions("none is on record"));

  for (std::size_t node = 0; node < cluster.size(); ++node) {
    if (&cluster[node] != &broker) cluster[node].stop(SIGKILL);
  }
  browser.reload();
  browser.await("Not live: the cluster has no majority");
  CHECK_THAT(browser.await("Not serving: the cluster has no majority"), Mentions("unreachable") && !Mentions("1970"));
}

}  // namespace
}  // namespace halfmq::test
