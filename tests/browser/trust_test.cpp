// The page must never show something as true, live or done that is not.
#include <fmt/format.h>

#include "tests/browser/browser.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/secrets.hpp"
#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

struct OpenPage {
  [[nodiscard]] Receiver join(const std::string& group, bool broadcast = false) const {
    ConnectionOptions connection = to(broker);
    connection.name = group + (broadcast ? "-listener" : "-worker");
    return Receiver::subscribe({.connection = connection, .group = group, .topics = {"orders"}, .broadcast = broadcast})
        .value();
  }
  // Enough for a list that has to be scrolled. Returns the last.
  std::string open_transactions(int count) {
    std::string id;
    for (int made = 0; made < count; ++made) id = to_string(producer.prepare({{.topic = "orders"}})->id());
    return id;
  }
  void scroll_down() const { browser.await_that("(scrollTo(0, 1e6), scrollY > 500)"); }
  static std::string row_of(const std::string& key) { return "tr[data-key='" + key + "']"; }

  BrokerProcess broker;
  Producer producer = Producer::connect({.connection = to(broker), .group = "shop"}).value();
  Browser browser;
};

TEST_CASE_METHOD(OpenPage, "each of a group's figures stands beside its own topic, at every width", "[interop]") {
  const std::string wrapping = "a-name-that-is-so-long-that-it-wraps-on-any-screen-" + std::string(60, 'x');
  succeed(broker, {"consume", wrapping, "orders", "refunds", "--group", "stock", "--idle", "1ms"});
  send_all(broker, wrapping, numbers(1, 4321));
  send_all(broker, "orders", numbers(1, 2));
  send_all(broker, "refunds", {"1"});
  browser.open(broker, "groups");
  browser.await("4,321");
  for (const int width : {1240, 700, 360}) {
    browser.set_screen(width, 700);
    for (const auto& [topic, lag] : {std::pair{wrapping, "4,321"}, {"orders", "2"}, {"refunds", "1"}}) {
      const auto top_of = [&](const std::string& text) {
        return browser.evaluate("[...document.querySelectorAll('td')].find((one) => one.innerText === '" + text +
                                "').parentNode.getBoundingClientRect().top");
      };
      CHECK(top_of(topic) == top_of(lag));
      CHECK(top_of(topic) != top_of(lag == std::string("1") ? "2" : "1"));
    }
    CHECK(browser.evaluate("document.documentElement.scrollWidth <= innerWidth") == true);
  }
}

TEST_CASE_METHOD(OpenPage, "an outage or a hang shows wherever the page is scrolled, and clears by itself",
                 "[interop]") {
  const std::string last = open_transactions(40);
  browser.open(broker, "transactions");
  scroll_down();
  const auto middle = browser.evaluate(
      "((box) => ({x: box.x + 5, y: box.y + 5, type: 'mouseMoved'}))([...document.querySelectorAll('main "
      "button')].pop().getBoundingClientRect())");
  browser.command("Input.dispatchMouseEvent", middle.as_object());
  browser.evaluate("getSelection().selectAllChildren([...document.querySelectorAll('code')].pop())");
  REQUIRE(browser.evaluate("document.querySelector('main button:hover') !== null") == true);

  for (const int signal : {SIGKILL, SIGSTOP}) {
    broker.process().signal(signal);
    browser.await("Not live: the broker does not answer. What you see is from");
    CHECK(browser.has_in_view("#trouble p"));
    CHECK(browser.evaluate("getComputedStyle(document.querySelector('main')).opacity < 0.5") == true);
    browser.photograph("outage");
    if (signal == SIGKILL) {
      broker.stop(SIGKILL);
      broker.start();
    }
    broker.process().signal(SIGCONT);
    browser.await_that("!document.querySelector('#trouble p, .stale')");
    browser.await(open_transactions(1));
  }
  CHECK(browser.evaluate("String(getSelection())").as_string() == last);
}

TEST_CASE_METHOD(OpenPage, "a refusal is in view and looks like one", "[interop]") {
  const std::string last = open_transactions(40);
  browser.open(broker, "transactions");
  scroll_down();
  browser.click(row_of(last), "Commit");
  succeed(broker, {"txn", "rollback", last, "--force"});
  browser.confirm("Commit", last);
  CHECK_THAT(browser.await("Commit: refused: "), Mentions("rolled back"));
  CHECK(browser.has_in_view("#notice p.bad"));
  browser.photograph("refusal");
}

TEST_CASE_METHOD(OpenPage, "a lost reply is an unknown outcome until the broker has told the truth", "[interop]") {
  const std::string id = open_transactions(1);
  Proxy proxy(broker.admin_address());
  browser.open("http://" + proxy.address() + "/#transactions");
  browser.await(id);
  browser.evaluate(
      "new MutationObserver(() => window.said += document.querySelector('#notice').innerText)"
      ".observe(document.querySelector('#notice'), {subtree: true, childList: true, characterData: true})");
  proxy.lose_reply_to("transaction/commit");
  browser.click("main", "Commit");
  browser.confirm("Commit", id);
  browser.await("As things stand: " + id + " is committed.");
  CHECK_THAT(std::string(browser.evaluate("window.said").as_string()),
             Mentions("outcome unknown") && !Mentions("refused"));

  // The browser repeats the request by itself.
  browser.open("http://" + proxy.address() + "/#topic?name=orders");
  proxy.lose_reply_to("topic/send");
  browser.click("main", "Send a test message");
  browser.type("textarea", "once");
  browser.click("dialog", "Send a test message");
  browser.await("Look for the message");
  CHECK(visible(broker, "orders") == Strings{"", "once"});
}

TEST_CASE_METHOD(OpenPage, "a message that waits for its ordering key links to what holds it", "[interop]") {
  auto open = producer.prepare({{.topic = "orders", .ordering_key = "k"}}).value();
  const std::string holder = to_string(open.id());
  const MessageId second = producer.send({.topic = "orders", .ordering_key = "k"}).value();
  browser.open(broker, "search?q=" + to_string(second));
  browser.await("It is held by the undecided transaction " + holder);
  CHECK(browser.evaluate("document.querySelector('main .good')").is_null());
  browser.click(".timeline", holder);
  browser.await("Undecided for");

  open.commit().value();
  join("stock").receive(kPatience)->fail(Reject("no such item"));
  browser.search(to_string(second));
  browser.await("It is ordered after " + holder + ".0 dead letter");
  browser.click(".timeline", holder + ".0");
  browser.await("no such item");
}

TEST_CASE_METHOD(OpenPage, "the focus and the scroll position outlast a refresh and Back", "[interop]") {
  const TransactionId first = producer.prepare({{.topic = "orders"}})->id();
  const std::string last = open_transactions(40);
  const std::string focused = "document.activeElement.closest('tr')?.dataset.key";
  browser.open(broker, "transactions");
  scroll_down();
  browser.evaluate("document.querySelector(\"" + row_of(last) + " button\").focus()");
  const auto top = browser.evaluate("scrollY");
  browser.await(open_transactions(1));
  CHECK(browser.evaluate("scrollY") == top);
  admin_of(broker).roll_back(first).value();
  browser.await_that("!document.body.innerText.includes('" + to_string(first) + "\\t')");
  CHECK(browser.evaluate(focused).as_string() == last);

  const auto before = browser.evaluate("scrollY");
  browser.click("main", last);
  browser.await("Undecided for");
  browser.go_back();
  browser.await("Open transactions");
  CHECK(browser.evaluate("scrollY") == before);
  CHECK(browser.evaluate(focused).as_string() == last);
}

TEST_CASE_METHOD(OpenPage, "the page's smaller statements are true too", "[interop]") {
  SECTION("a broadcast consumer is a member of its own group") {
    const Receiver worker = join("stock");
    const Receiver listener = join("stock", true);
    browser.open(broker, "group?name=stock");
    CHECK_THAT(browser.await("stock-worker"), !Mentions("stock-listener"));
    browser.click("nav", "Groups");
    browser.await("A broadcast consumer of stock");
    browser.click("main", admin_of(broker).groups()->back().name);
    CHECK_THAT(browser.await("stock-listener"), !Mentions("stock-worker"));
    browser.click("nav", "Overview");
    browser.await("Connections\n3\n");
  }

  SECTION("ages go by the broker's clock") {
    browser.command("Page.addScriptToEvaluateOnNewDocument", {{"source", "Date.now = () => 4e12"}});
    const std::string id = open_transactions(1);
    browser.open(broker, "search?q=" + id);
    browser.await_that("/Undecided for \\d+\\ss/.test(document.body.innerText)");
  }

  SECTION("a message shows its error with its lines, its whole body, and its topic after a rollback") {
    const std::string body = std::string(30'000, 'x') + "the end";
    const std::string id = to_string(producer.send({.topic = "orders", .body = body}).value());
    Receiver worker = join("stock");
    // It is cut in the middle of a character.
    worker.receive(kPatience)->fail(RetryAfter(1h, "no stock\n  at take()\n" + std::string(1001, '.') + "龙井"));
    browser.open(broker, "search?q=" + id);
    CHECK_THAT(browser.await("no stock\n  at take()\n"), Mentions("retrying") && !Mentions("the end"));
    browser.click("main", "Show all");
    browser.await("the end");
    browser.click("main", "Download");
    CHECK((browser.downloaded(id + ".txt") == body));

    auto open = producer.prepare({{.topic = "refunds"}}).value();
    open.roll_back().value();
    browser.search(to_string(open.id()));
    CHECK_THAT(browser.await("discarded"), Mentions("Topic\nrefunds"));
    // This is the offsetMsgId of the first message in the first topic.
    browser.search(fmt::format("7F00000100002694{:016X}", std::uint64_t{1024} << 42U));
    browser.await("Message " + id);
  }

  SECTION("a deleted group's dead letters can be reached") {
    send_all(broker, "orders", {"1"});
    join("stock").receive(kPatience)->fail(Reject("no such item"));
    REQUIRE(wait_until([&] { return admin_of(broker).delete_group("stock").ok(); }));
    browser.open(broker, "overview");
    browser.click(".tiles", "Dead letters\n1");
    browser.click("main", "stock");
    browser.click("main", "Redrive");
    browser.confirm("Redrive", "to stock again");
    browser.await("1 stay dead");
    CHECK(browser.has_in_view("#notice p.warn"));
  }

  SECTION("a retry that no participant can take says so") {
    Initiator::connect(to(broker))->start({.id = "w", .steps = {{"bank", "pay"}}}).value();
    browser.open(broker, "search?q=w");
    browser.click("main", "Retry now");
    browser.confirm("Retry now", "of w");
    browser.await("w waits: no participant of service bank is connected.");
  }

  SECTION("no page is empty") {
    open_transactions(100);
    browser.open(broker, "transactions");
    CHECK_THAT(browser.await("1 to 100 of 100"), !Mentions("Next page"));
    const std::string last = open_transactions(1);
    browser.click("main", "Next page");
    CHECK_THAT(browser.await("101 to 101 of 101"), Mentions(last) && !Mentions("Next page"));
  }

  SECTION("the charts outlast a reload") {
    const std::string points = "document.querySelector('polyline')?.points.length";
    browser.open(broker, "overview");
    browser.await_that(points + " >= 2");
    browser.reload();
    browser.await("Commits");
    CHECK(browser.evaluate(points).as_int64() >= 2);
  }
}

TEST_CASE("over HTTPS, a monitor signs in, is told which right it lacks, and signs out", "[interop]") {
  const Secrets secrets;
  const BrokerProcess broker(secrets.flags());
  const ConnectionOptions shop = secrets.as("shop", broker);
  Producer::connect({.connection = shop})->send({.topic = "orders", .body = "card 4111", .keys = {"17"}}).value();
  Initiator::connect(shop)->start({.id = "w", .steps = {{"orders", "pay"}}}).value();
  const Browser browser;
  browser.open("https://" + broker.admin_address() + "/#search?q=17");
  browser.sign_in("watcher", "a guess");
  browser.await("the user or the password is wrong");
  browser.photograph("sign-in");
  browser.sign_in("watcher", Secrets::password_of("watcher"));
  CHECK_THAT(browser.await("lacks the consume right on topic 'orders'"),
             Mentions("Visible in orders") && !Mentions("card 4111"));
  CHECK_THAT(browser.text_of("#user"), Mentions("watcher\nmonitor"));
  browser.photograph("monitor");
  browser.search("w");
  CHECK_THAT(browser.await("orders/pay"), Mentions("results are not shown: only an admin can"));
  browser.reload();
  browser.click("main", "Abort");
  browser.confirm("Abort", "undoes orders/pay");
  browser.await("Abort: refused: only an admin can take over a workflow");

  browser.click("#user", "Sign out");
  CHECK_THAT(browser.await("Password"), !Mentions("orders/pay"));
  browser.reload();
  browser.sign_in("rival", Secrets::password_of("rival"));
  CHECK_THAT(browser.await("another user's workflow"), !Mentions("orders/pay") && !Mentions("Nothing has"));
}

TEST_CASE("the page works behind nginx, under a prefix, and takes its 502 for an outage", "[interop]") {
  const Secrets secrets;
  BrokerProcess broker({"--users-file", secrets.users});
  const TemporaryDirectory home;
  const harness::ReservedPort port;
  std::ofstream(home / "nginx.conf") << fmt::format(R"(
    daemon off; master_process off; pid nginx.pid; events {{}}
    http {{
      access_log off;
      client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
      server {{
        listen {} ssl; ssl_certificate {}; ssl_certificate_key {};
        location /halfmq/ {{ proxy_pass http://{}/; proxy_set_header Host $http_host; }}
      }}
    }})",
                                                    port.address(), secrets.certificate, secrets.key,
                                                    broker.admin_address());
  const Process nginx({harness::sibling_program("../interop/nginx/usr/sbin/nginx"), "-p", home.path(), "-c",
                       "nginx.conf", "-e", "stderr"});
  const std::string url = "https://" + port.address() + "/halfmq/";
  REQUIRE(wait_until([&] { return http(url, {"--cacert", secrets.certificate}).status == 200; }));

  const Browser browser;
  browser.open(url + "#topics");
  browser.sign_in("root", Secrets::password_of("root"));
  browser.click("main", "Create a topic");
  browser.type("[name=name]", "orders");
  browser.click("dialog", "Create a topic");
  browser.click("main", "orders");
  browser.click("main", "Delete");
  broker.stop(SIGKILL);
  browser.confirm("Delete", "topic orders");
  browser.await("Not live: the broker does not answer; a proxy in front of it has given the status 502");
  CHECK_THAT(browser.await("Delete: outcome unknown"), !Mentions("JSON"));
  broker.start();
  browser.await("As things stand: topic orders has 4 queues");
  browser.await_that("!document.querySelector('#trouble p')");
}

}  // namespace
}  // namespace halfmq::test
