#include "tests/support/databases.hpp"
#include "tests/support/http.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("the API follows a message from its key to its redrive") {
  const BrokerProcess broker;
  admin_of(broker).create_group("stock", {.retry = {.max_attempts = 1}}).value();
  auto producer = Producer::connect({.connection = to(broker), .group = "shop"}).value();
  const auto open = producer.prepare({{.topic = "orders", .body = "\xff", .keys = {"订单 1"}}}).value();
  const std::string id = to_string(open.id());
  CHECK(http(broker, "/api/transactions").json().at_pointer("/items/0/checkers_connected") == 0);
  CHECK(http(broker, "/api/transactions?after=" + id).json().at("next").is_null());
  CHECK(http(broker, "/api/transaction/commit?id=" + id).status == 404);
  CHECK(http(broker, "/api/transaction/commit?id=" + id, {"-X", "POST"}).status == 200);
  CHECK(http(broker, "/api/transaction/rollback?id=" + id, {"-X", "POST"}).status == 409);

  auto receiver = Receiver::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}).value();
  receiver.receive(kPatience)->fail("bad \xff");
  receiver.flush().value();
  CHECK(http(broker, "/api/messages?key=%E8%AE%A2%E5%8D%95+1").json().at_pointer("/items/0").as_string() == id + ".0");
  const auto trace = http(broker, "/api/message?id=" + id).json();
  CHECK(trace.at_pointer("/transaction/decided_by") == "operator");
  CHECK(trace.at_pointer("/content/body_base64") == "/w==");
  CHECK(trace.at_pointer("/groups/0/standing") == "dead_letter");
  CHECK(http(broker, "/api/dead-letters?group=stock").json().at_pointer("/items/0/error") == "bad \\xff");
  CHECK_THAT(http(broker, "/api/clients").body,
             Mentions(R"("consumes":["stock"])") && Mentions(R"("produces":["shop"])"));
  CHECK_THAT(http(broker, "/metrics").body, Mentions("\nhalfmq_group_dead_letters{group=\"stock\"} 1\n") &&
                                                Mentions("\nhalfmq_verdict_conflicts_total 1\n") &&
                                                Mentions("\nhalfmq_deliveries_total 1\n") &&
                                                Mentions("\nhalfmq_transactions_committed_total 1\n"));

  const std::string redrive = "/api/dead-letters/redrive?group=stock";
  for (const std::string& slip :
       Strings{"", "&all=false", "&all=0", "&ID=" + id, "&all&ID=" + id, "&all&id=" + id, "&id=1&id=" + id})
    CHECK(http(broker, redrive + slip, {"-X", "POST"}).status == 400);
  CHECK_THAT(http(broker, redrive + "&all", {"--data", "id=" + id}).body, Mentions("not in a body"));
  CHECK(http(broker, redrive + "&all", {"-X", "POST"}).json().at("done") == 1);
  CHECK(receiver.receive(kPatience).ok());
}

TEST_CASE("the admin listener refuses other sites, other names and nonsense") {
  const BrokerProcess broker({"--admin-hosts", "mq.example.com,other:7651"});
  const auto status = [&](const std::string& header) { return http(broker, "/api/topics", {"-H", header}).status; };
  CHECK(status("Origin: http://" + broker.admin_address()) == 200);
  for (const auto* host : {"localhost:1", "[::1]:1", "MQ.example.com", "other:7651"})
    CHECK(status(std::string("Host: ") + host) == 200);
  for (const auto* header : {"Host: rebound.example.com", "Host: 127.0.0.1.example.com", "Host:", "Origin: null",
                             "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"})
    CHECK(status(header) == 403);
  CHECK(http(broker, "/readyz", {"-H", "Host: any"}).body == "ready\n");

  CHECK_THAT(http(broker, "/api/message").body, Mentions("id is missing"));
  CHECK(http(broker, "/api/message?id=x").status == 400);
  CHECK(http(broker, "/api/message?id=%zz").status == 400);
  CHECK(http(broker, "/api/topics", {"-H", "Long: " + std::string(40'000, 'x')}).status == 400);
  const Socket piped(broker.admin_address());
  piped.write("GET /readyz HTTP/1.1\r\n\r\nGET /readyz HTTP/1.1\r\n\r\n");
  for (std::string both; both.find("ready\n") == both.rfind("ready\n");) both += piped.read();
  piped.write("GET /api/groups HTTP/1.1\r\nHost: localhost\r\n\r\nGET /healthz HTTP/1.1\r\n\r\nnonsense\r\n\r\n");
  std::string answers;
  for (std::string more; !(more = piped.read()).empty();) answers += more;
  CHECK_THAT(answers,
             Mentions("\"items\":[]") && Mentions("ok\n") && Mentions("400 Bad Request") && !Mentions("ready"));
}

TEST_CASE("HEAD is answered as GET is, without the body") {
  const BrokerProcess broker;
  const Socket probe(broker.admin_address());
  probe.write("HEAD /readyz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n");
  std::string answers;
  for (std::string more; !(more = probe.read()).empty();) answers += more;
  CHECK_THAT(answers, Catch::StartsWith("HTTP/1.1 200") && Mentions("Content-Length: 6\r\n\r\nHTTP/1.1 200") &&
                          Catch::EndsWith("ok\n"));
}

TEST_CASE("a trace context travels with a message, and on to what its handler publishes") {
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  const std::string context = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
  REQUIRE(cli(broker, {"send", "orders", "paid", "--traceparent", context}).status == 0);
  const auto relay = [](SqlConnection&, const ReceivedMessage&, Outbox& out) { out.publish({.topic = "results"}); };
  const auto consumer = Consumer::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}, test.db,
                                            relay, {.transact = kPatient})
                            .value();
  auto receiver = Receiver::subscribe({.connection = to(broker), .group = "mail", .topics = {"results"}}).value();
  CHECK(receiver.receive(kPatience)->message().properties.at(kTraceParent) == context);
}

TEST_CASE("promtool accepts the metrics, and the alert rules name only metrics that exist", "[interop]") {
  const BrokerProcess broker;
  send_all(broker, "a:%|b", {"x"});
  REQUIRE(cli(broker, {"consume", "a:%|b", "--group", "stock", "--count", "1"}).status == 0);
  const std::string metrics = http(broker, "/metrics").body;
  const std::string promtool = harness::sibling_program("../interop/prometheus/usr/bin/promtool");
  Process lint({promtool, "check", "metrics"}, {.input = metrics});
  CHECK(lint.wait() == 0);
  CHECK(lint.errors().empty());

  const std::string path = HALFMQ_SOURCE_DIR "/packaging/alerts.yml";
  CHECK(Process({promtool, "check", "rules", path}).wait() == 0);
  const std::string rules = harness::read_file(path);
  for (auto at = rules.find("halfmq_"); at != std::string::npos; at = rules.find("halfmq_", at + 1))
    CHECK_THAT(metrics, Mentions("# TYPE " + rules.substr(at, rules.find_first_of(" [", at) - at) + " "));
}

}  // namespace
}  // namespace halfmq::test
