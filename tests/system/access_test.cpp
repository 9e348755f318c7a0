#include "tests/support/http.hpp"
#include "tests/support/secrets.hpp"
#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

struct Guarded {
  [[nodiscard]] ConnectionOptions as(const std::string& user) const { return secrets.as(user, broker); }
  [[nodiscard]] Admin admin(const std::string& user) const { return Admin::connect(as(user)).value(); }
  [[nodiscard]] HttpAnswer visit(const std::string& user, const std::string& path,
                                 const std::string& method = "GET") const {
    return http("https://" + broker.admin_address() + path,
                {"--cacert", secrets.certificate, "--user", user + ":" + Secrets::password_of(user), "-X", method});
  }

  Secrets secrets;
  BrokerProcess broker{secrets.flags()};
};

TEST_CASE_METHOD(Guarded, "a client needs TLS, a certificate that it trusts, and the right password") {
  const auto attempt = [&](const auto& change) {
    ConnectionOptions connection = as("shop");
    change(connection);
    return error_of(Admin::connect(connection));
  };
  CHECK(attempt([](auto&) {}) == "ok");
  CHECK(attempt([](auto& with) { with.password = "hunter2"; }) == "forbidden: the user or the password is wrong");
  CHECK(attempt([](auto& with) { with.user = "nobody"; }) == "forbidden: the user or the password is wrong");
  CHECK_THAT(attempt([](auto& with) { with.user = ""; }), Mentions("requires a user"));
  CHECK(attempt([](auto& with) { with.tls_ca = ""; }) == "forbidden: this broker requires TLS");
  CHECK_THAT(attempt([](auto& with) { with.tls_ca = "", with.tls = true; }), Mentions("certificate is not trusted"));
  CHECK_THAT(attempt([](auto& with) { with.tls_ca = "/absent.pem"; }), Mentions("/absent.pem: No such file"));
  CHECK_THAT(attempt([](auto& with) { with.server.replace(0, 9, "localhost"); }), Mentions("hostname mismatch"));
  CHECK_THAT(log_with(broker, "requires TLS"),
             Mentions("password is wrong") && !Mentions("hunter2") && !Mentions("密码"));
}

TEST_CASE_METHOD(Guarded, "a user sends, consumes and administers only what it has the right to") {
  auto shop = Producer::connect({.connection = as("shop"), .group = "orders"}).value();
  const std::string large(3U << 20U, 'x');
  const MessageId id = shop.send({.topic = "orders", .body = large}).value();
  CHECK(shop.send({.topic = "order-results"}).ok());
  CHECK(error_of(shop.send({.topic = "rival"})) == "forbidden: user shop lacks the send right on topic 'rival'");
  const auto subscribe = [&](const std::string& user, const std::string& group, const std::string& topic) {
    return Receiver::subscribe({.connection = as(user), .group = group, .topics = {topic}});
  };
  CHECK_THAT(error_of(subscribe("rival", "rival", "orders")), Mentions("consume right on topic"));
  CHECK_THAT(error_of(subscribe("rival", "orders", "rival")), Mentions("consume right on group"));
  CHECK((subscribe("shop", "orders", "orders")->receive(kPatience)->message().body == large));

  CHECK_THAT(error_of(admin("rival").trace(id)), Mentions("forbidden"));
  CHECK_FALSE(admin("watcher").trace(id)->message.has_value());
  for (const auto* user : {"rival", "watcher"}) {
    CHECK_THAT(error_of(admin(user).delete_group("orders")), Mentions("admin right"));
    CHECK_THAT(error_of(admin(user).delete_topic("orders")), Mentions("admin right"));
  }
  CHECK(admin("rival").create_group("rival").ok());
  CHECK_THAT(error_of(admin("shop").topics()), Mentions("monitor"));
  CHECK(admin("watcher").topics().ok());
  admin("root").delete_topic("order-results").value();
  CHECK_THAT(log_with(broker, ") deleted topic 'order-results'"),
             Mentions("audit: user root at 127.0.0.1:") && Mentions("(native, halfmq-tests@"));
}

TEST_CASE_METHOD(Guarded, "a transaction cancels a timer only in a topic that its user may send to") {
  const MessageId timer = Producer::connect({.connection = as("rival")})->send({.topic = "rival", .delay = 1h}).value();
  const TemporaryDirectory scratch;
  const auto db = open_database(scratch / "shop.db").value();
  auto shop = Producer::connect({.connection = as("shop"), .group = "orders", .databases = {db}}).value();
  CHECK_THAT(
      error_of(shop.transact(db, [&](auto&, Outbox& out) { out.cancel(timer); }, kPatient)), Mentions("forbidden"));
}

TEST_CASE_METHOD(Guarded, "only a transaction's own group or an admin decides it, or is asked about it") {
  auto shop = Producer::connect({.connection = as("shop"), .group = "orders"}).value();
  auto open = shop.prepare({{.topic = "orders", .body = "paid"}}).value();
  const std::string commit = "/api/transaction/commit?id=" + to_string(open.id());
  const auto undecided = [](const Check&) { return Verdict::unknown; };
  CHECK_THAT(
      error_of(Producer::connect({.connection = as("rival"), .group = "orders", .checkers = {{"default", undecided}}})),
      Mentions("send right on group 'orders'"));
  CHECK_THAT(
      error_of(Producer::connect({.connection = as("rival"), .group = "orders"})->prepare({{.topic = "orders"}})),
      Mentions("send right on group 'orders'"));
  CHECK_THAT(error_of(Producer::connect({.connection = as("rival"), .transactional_id = "orders"})),
             Mentions("forbidden"));
  CHECK_THAT(error_of(admin("rival").commit(open.id())), Mentions("forbidden"));
  CHECK_THAT(error_of(admin("rival").transaction(open.id())), Mentions("forbidden"));
  // Nor can it spoil the next id in advance.
  CHECK_THAT(error_of(admin("rival").roll_back({open.id().instance, 2})), Mentions("another user's producer"));
  for (const auto* user : {"rival", "watcher", "shop"}) CHECK(visit(user, commit, "POST").status == 403);

  broker.stop(SIGKILL);
  broker.start();
  CHECK(shop.prepare({{.topic = "orders"}})->commit().ok());
  CHECK(visit("root", commit, "POST").status == 200);
  CHECK(visit("watcher", commit, "POST").status == 403);
  CHECK(shop.outcome(open.id())->decided_by == DecidedBy::human);
  log_with(broker, "(HTTP) committed transaction " + to_string(open.id()));
}

TEST_CASE_METHOD(Guarded, "a workflow is its starter's, and a service's steps are its participants'") {
  const TestDatabase test(Dialect::sqlite);
  const auto steps = Steps().tcc("hold", noted_tcc());
  auto shop = Initiator::connect(as("shop")).value();
  auto rival = Initiator::connect(as("rival")).value();
  CHECK_THAT(error_of(rival.start({.id = "w", .steps = {{"orders", "refund"}}})),
             Mentions("send right on group 'orders'"));
  CHECK_THAT(error_of(Participant::serve({.connection = as("rival"), .service = "orders"}, test.db, steps)),
             Mentions("forbidden"));

  CHECK_THAT(error_of(Initiator::connect(as("watcher"))->begin_tcc("w")), Mentions("no right to start"));
  shop.begin_tcc("w", unhurried()).value();
  CHECK_THAT(error_of(rival.roll_back("w")), Mentions("another user's workflow"));
  CHECK_THAT(error_of(rival.show("w")), Mentions("another user's workflow"));
  CHECK_THAT(error_of(rival.publish("w", "m", {{.topic = "secret"}})), Mentions("send right on topic"));
  CHECK_THAT(error_of(rival.publish("w", "m", {{.topic = "rival"}})), Mentions("cannot join"));
  auto intruder = Participant::serve({.connection = as("rival"), .service = "rival"}, test.db, steps).value();
  CHECK_THAT(error_of(intruder.try_branch({"w", "hold"})), Mentions("forbidden") && Mentions("group 'rival'"));
  auto service = Participant::serve({.connection = as("shop"), .service = "orders"}, test.db, steps).value();
  service.try_branch({"w", "hold"}).value();
  shop.commit("w").value();
  CHECK(shop.wait("w")->committed());
}

TEST_CASE_METHOD(Guarded, "HTTP and the CLI sign in too, and the data is private") {
  CHECK(visit("nobody", "/metrics").status == 401);
  CHECK(visit("nobody", "/healthz").status == 200);
  CHECK(visit("shop", "/metrics").status == 403);
  CHECK(visit("watcher", "/metrics").status == 200);
  CHECK_THAT(http(broker, "/metrics").body, Mentions("requires TLS"));

  const Strings send{"--server",  broker.address(), "--user", "shop", "--tls-ca", secrets.certificate,
                     kPatientCli, "send",           "orders", "x",    "--key",    "k"};
  CHECK(run("halfmq", send, {.environment = {"HALFMQ_PASSWORD=" + Secrets::password_of("shop")}}).status == 0);
  CHECK_THAT(run("halfmq", send, {.environment = {"HALFMQ_PASSWORD=guess"}}).errors, Mentions("password is wrong"));
  CHECK_THAT(run("halfmq", send).errors, Mentions("HALFMQ_PASSWORD"));
  const Finished found = run("halfmq",
                             {"--server", broker.address(), "--user", "watcher", "--tls-ca", secrets.certificate,
                              kPatientCli, "message", "find", "k"},
                             {.environment = {"HALFMQ_PASSWORD=" + Secrets::password_of("watcher")}});
  CHECK(lines_of(found.output).size() == 2);
  CHECK_THAT(found.output, Mentions("orders"));
  CHECK_THAT(run("halfmq", {"topic", "list", "--password", "hunter2"}).errors,
             Mentions("--password") && !Mentions("hunter2"));

  using std::filesystem::perms;
  for (const auto& file : std::filesystem::recursive_directory_iterator(broker.data_dir()))
    CHECK((file.status().permissions() & (perms::group_all | perms::others_all)) == perms::none);
}

}  // namespace
}  // namespace halfmq::test
