// What the admin page shows and does, through the API and the CLI.
#include "tests/support/cli.hpp"
#include "tests/support/http.hpp"
#include "tests/support/secrets.hpp"
#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

Strings names_in(const json::value& items) {
  Strings names;
  for (const json::value& item : items.as_array()) names.emplace_back(item.at("name").as_string());
  return names;
}

HttpAnswer post_to(const BrokerProcess& broker, const std::string& path) {
  return http(broker, "/api/" + path, {"-X", "POST"});
}

TEST_CASE("lists are filtered and sorted alike in the API and the CLI, across the broker's pages") {
  const BrokerProcess broker;
  Admin admin = admin_of(broker);
  const std::string padding(110, 'x');
  for (const std::string& number : numbers(1000, 1399)) admin.create_group(number + padding).value();
  succeed(broker, {"consume", "orders", "--group", "Stock", "--idle", "1ms"});
  succeed(broker, {"consume", "refunds", "--group", "bank", "--idle", "1ms"});
  send_all(broker, "orders", {"1"});
  admin.pause("bank").value();
  const auto api = [&](const std::string& query) { return http(broker, "/api/groups?" + query).json(); };

  const json::value first = api("");
  REQUIRE(first.at("next").is_string());
  CHECK(api("after=" + std::string(first.at("next").as_string())).at("next").is_null());
  CHECK(names_in(api("sort=-severity&limit=2").at("items")) == Strings{"Stock", "bank"});
  CHECK(names_in(ask(broker, {"group", "list", "--sort=-severity", "--limit", "2"})) == Strings{"Stock", "bank"});
  CHECK_THAT(lines_of(succeed(broker, {"group", "list"})).at(1),
             Catch::StartsWith("Stock") && Catch::EndsWith("no_consumers"));
  CHECK(names_in(api("filter=sTOCK+orders").at("items")) == Strings{"Stock"});
  CHECK(names_in(ask(broker, {"group", "list", "--filter", "sTOCK orders"})) == Strings{"Stock"});
  CHECK(names_in(api("sort=-oldest_at&limit=1").at("items")) == Strings{"Stock"});
  CHECK(names_in(ask(broker, {"topic", "list", "--sort=-backlog", "--limit=1"})) == Strings{"orders"});

  const json::value last = api("filter=xxx&sort=-name&limit=2&after=398");
  CHECK(names_in(last.at("items")) == Strings{"1001" + padding, "1000" + padding});
  CHECK(last.at("total") == 400);
  CHECK(last.at("next").is_null());
  CHECK_THAT(http(broker, "/api/groups?sort=lagg").body, Mentions("cannot sort by 'lagg'; the fields are name,"));
  expect_failure(cli(broker, {"group", "list", "--sort", "lagg"}), 2, "the fields are name,");
  for (const char* slip : {"limit=0", "limit=1001", "limit=-1", "limit=1&after=x", "limit=1&after=10001",
                           "sort=lag,lag,lag,lag,lag,lag,lag,lag,lag", "filter=a+b+c+d+e+f+g+h+i", "filtre=x"})
    CHECK(http(broker, std::string("/api/groups?") + slip).status == 400);
}

TEST_CASE("a hung handler shows in its group, under its client's name, and in the metrics") {
  const BrokerProcess broker({"--stuck-after", "50ms"});
  ConnectionOptions connection = to(broker);
  connection.name = "stock-7";
  auto stock =
      Receiver::subscribe({.connection = connection, .group = "stock", .topics = {"orders", "refunds"}}).value();
  const std::string age = R"(halfmq_group_oldest_unacknowledged_seconds{group="stock",topic="refunds"} )";
  send_all(broker, "refunds", {"1"});
  auto held = stock.receive(kPatience).value();
  REQUIRE(wait_until([&] { return admin_of(broker).group("stock")->trouble == Trouble::stalled; }));

  const json::value group = ask(broker, {"group", "show", "stock"});
  REQUIRE(group.at("members").as_array().size() == 1);
  CHECK(group.at_pointer("/members/0/member") == "stock-7");
  CHECK(group.at_pointer("/members/0/oldest/0").as_string() == to_string(held.message().id));
  CHECK(group.at_pointer("/subscriptions/1/delivered_rate").as_double() > 0);
  CHECK(group.at_pointer("/subscriptions/1/queue_backlogs") == json::array{1, 0, 0, 0});
  CHECK(ask(broker, {"topic", "show", "refunds"}).at_pointer("/readers/0/trouble") == "stalled");
  const std::string metrics = http(broker, "/metrics").body;
  CHECK(std::stod(metrics.substr(metrics.find(age) + age.size())) >= 0.04);

  held.ack().value();
  stock.flush().value();
  CHECK_THAT(http(broker, "/metrics").body, Mentions(age + "0\n"));
  CHECK(admin_of(broker).group("stock")->trouble == Trouble::none);
}

TEST_CASE("the ages of a cold backlog are read from the disk") {
  BrokerProcess broker;
  succeed(broker, {"consume", "orders", "--group", "stock", "--idle", "1ms"});
  send_all(broker, "orders", numbers(1, 9));
  broker.stop(SIGTERM);
  broker.start();
  CHECK_THAT(http(broker, "/metrics").body,
             Mentions("seconds{group=\"stock\",topic=\"orders\"} ") && !Mentions("\"orders\"} 0\n"));
}

TEST_CASE("the CLI widens a topic, and says what a skip or a rewind would affect") {
  const BrokerProcess broker;
  send_all(broker, "orders", numbers(1, 9));
  succeed(broker, {"consume", "orders", "--group", "stock", "--count", "2"});
  CHECK(succeed(broker, {"topic", "widen", "orders", "--queues", "6"}) == "widened topic orders\n");
  expect_failure(cli(broker, {"topic", "widen", "orders", "--queues", "5"}), 1, "cannot lose any");
  CHECK(succeed(broker, {"group", "skip", "stock", "--dry-run", "--force"}) == "affects 7 messages\n");
  CHECK(succeed(broker, {"group", "rewind", "stock", "--to", "oldest", "--dry-run"}) == "affects 2 messages\n");
  expect_failure(cli(broker, {"group", "skip", "stock"}), 1, "skip 7 message(s)");
  CHECK(post_to(broker, "group/skip?name=stock").status == 400);
  CHECK(post_to(broker, "topic/limit?name=orders").status == 400);
  CHECK(post_to(broker, "topic/send?name=ordres").status == 404);
  // The page has made this request to another process, and the browser repeats it.
  CHECK(http(broker, "/api/topic/send?name=orders", {"-X", "POST", "-H", "Halfmq-Request-Id: 1-2"})
            .json()
            .at("outcome") == "unknown");
  CHECK(progress(broker, "stock").backlog == 7);
}

TEST_CASE("an export keeps users' text from becoming a spreadsheet's formulas or numbers") {
  const BrokerProcess broker;
  auto stock = Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}).value();
  const std::map<std::string, std::string> cells{{"=1+1", R"("'=1+1")"},
                                                 {" @SUM(A1)", R"x(" '@SUM(A1)")x"},
                                                 {"a;-2+b", R"("a;'-2+b")"},
                                                 {"007", R"("'007")"},
                                                 {"say \"龙井\",\nplease", "\"say \"\"龙井\"\",\nplease\""}};
  for (const auto& [body, cell] : cells) {
    send_all(broker, "orders", {body});
    stock.receive(kPatience)->fail(Reject(body == "007" ? "spy" : "other"));
  }
  stock.flush().value();
  for (const std::string& csv : {succeed(broker, {"dead-letter", "export", "stock"}),
                                 http(broker, "/api/dead-letters/export?group=stock").body}) {
    CHECK_THAT(csv, Catch::StartsWith("\xEF\xBB\xBFid,topic,died_at,"));
    for (const auto& [body, cell] : cells) CHECK_THAT(csv, Mentions("," + cell + ",,\r\n"));
  }
  CHECK(ask(broker, {"dead-letter", "export", "stock", "--filter", "spy"}).at("body") == "007");
  CHECK(http(broker, "/api/dead-letters/export?group=stock&filter=spy&format=jsonl").json().at("body") == "007");
  expect_failure(cli(broker, {"dead-letter", "export", "stok"}), 1, "no group");
}

TEST_CASE("a dead letter's message and a group's name need their own rights") {
  const Secrets secrets;
  const BrokerProcess broker(secrets.flags());
  const ConnectionOptions root = secrets.as("root", broker);
  auto producer = Producer::connect({.connection = root, .group = "g"}).value();
  auto reader = Receiver::subscribe({.connection = root, .group = "rival", .topics = {"orders", "rival"}}).value();
  for (const char* topic : {"orders", "rival"}) {
    producer.send({.topic = topic, .body = topic}).value();
    reader.receive(kPatience)->fail(Reject("no"));
  }
  const MessageId retrying = producer.send({.topic = "orders"}).value();
  reader.receive(kPatience)->fail(RetryAfter(1h, "card 4111"));
  reader.flush().value();
  const auto as = [&](const std::string& user) { return Admin::connect(secrets.as(user, broker)).value(); };

  Strings seen;
  as("rival")
      .read_dead_letters(
          "rival",
          [&](const DeadLetter& letter) { seen.push_back(letter.message ? letter.message->body : letter.withheld); })
      .value();
  CHECK(seen == Strings{"user rival lacks the consume right on topic 'orders'", "rival"});
  CHECK(as("root").trace(retrying)->groups.at(0).error == "card 4111");
  for (const char* user : {"shop", "watcher"}) CHECK(as(user).trace(retrying)->groups.at(0).error.empty());
  CHECK(as("rival").group("rival")->members.size() == 1);
  auto own = Receiver::subscribe({.connection = root, .group = "orders", .topics = {"orders"}}).value();
  CHECK(as("shop").group("orders")->members.empty());
  CHECK(as("watcher").topic("orders")->readers.size() == 2);
  CHECK(as("shop").topic("orders")->readers.size() == 1);

  auto open = producer.prepare({{.topic = "salaries"}}).value();
  open.roll_back().value();
  CHECK(as("watcher").trace({open.id(), 0})->topic == "salaries");
  CHECK(as("shop").trace({open.id(), 0})->topic.empty());
}

TEST_CASE("the CLI pauses a workflow, and a monitor sees it without its data") {
  const Secrets secrets;
  const BrokerProcess broker(secrets.flags());
  Initiator::connect(secrets.as("shop", broker))
      ->start({.id = "w", .input = "card 4111", .steps = {{"orders", "pay"}}})
      .value();
  const auto workflow = [&](const std::string& user, const std::string& verb) {
    return run("halfmq",
               {"--server", broker.address(), "--tls-ca", secrets.certificate, "--user", user, kPatientCli, "workflow",
                verb, "w"},
               {.environment = {"HALFMQ_PASSWORD=" + Secrets::password_of(user)}});
  };
  expect_failure(workflow("root", "retry"), 1, "no participant of service orders is connected");
  for (const char* user : {"shop", "watcher"}) expect_failure(workflow(user, "pause"), 1, "only an admin");
  CHECK(workflow("root", "pause").output == "paused workflow w\n");
  expect_failure(workflow("root", "retry"), 1, "is paused");
  CHECK_THAT(workflow("root", "show").output, Mentions("card 4111"));
  CHECK_THAT(workflow("watcher", "show").output,
             Mentions("orders/pay") && Mentions("only an admin") && !Mentions("4111"));
  CHECK(workflow("root", "resume").output == "resumed workflow w\n");
}

TEST_CASE("the broker remembers its last backup") {
  BrokerProcess broker;
  const TemporaryDirectory directory;
  CHECK_THAT(succeed(broker, {"cluster", "status", "--history"}), Mentions("last backup  none"));
  REQUIRE(cli(broker, {"backup", directory / "backup"}).status == 0);
  const auto taken = cluster_status(to(broker))->last_backup_at;
  REQUIRE(taken.has_value());
  broker.stop(GENERATE(SIGTERM, SIGKILL));
  broker.start();
  CHECK(cluster_status(to(broker))->last_backup_at == taken);
}

}  // namespace
}  // namespace halfmq::test
