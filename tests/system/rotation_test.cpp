// Passwords, rights and certificates change without a restart.
#include "broker/access/caller.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/http.hpp"
#include "tests/support/secrets.hpp"

namespace halfmq::test {
namespace {

struct Rotating {
  void edit_users(const std::string& old_text, const std::string& new_text) const {
    std::string text = harness::read_file(secrets.users);
    std::ofstream(secrets.users) << text.replace(text.find(old_text), old_text.size(), new_text);
  }
  // Returns the line that the broker logs about it.
  std::string reload() {
    const std::size_t before = broker.process().output().size();
    broker.process().signal(SIGHUP);
    std::string log;
    REQUIRE(wait_until([&] {
      return (log = broker.process().output().substr(before)).find("reload") != std::string::npos &&
             log.ends_with('\n');
    }));
    return log;
  }
  [[nodiscard]] ConnectionOptions shop_with(const std::string& password) const {
    ConnectionOptions connection = secrets.as("shop", broker);
    connection.password = password;
    return connection;
  }
  [[nodiscard]] HttpAnswer visit(const std::string& path,
                                 Strings options = {"--user", "watcher:watcher's 密码"}) const {
    options.insert(options.end(), {"--cacert", secrets.certificate});
    return http("https://" + broker.admin_address() + path, options);
  }
  [[nodiscard]] Finished check_config() const {
    Strings arguments = secrets.flags();
    arguments.emplace_back("check-config");
    return run("halfmq-broker", arguments);
  }
  // Signs the certificate anew, to expire that many days from now.
  void renew_certificate(int days) const {
    const std::string renewed = secrets.certificate + ".new";
    REQUIRE(Process({"openssl", "x509", "-in", secrets.certificate, "-key", secrets.key, "-days", std::to_string(days),
                     "-out", renewed})
                .wait() == 0);
    std::filesystem::rename(renewed, secrets.certificate);
  }

  Secrets secrets;
  BrokerProcess broker{secrets.flags()};
};

TEST_CASE_METHOD(Rotating, "a user has two passwords, and the one that is removed loses its connections") {
  auto with_old = Producer::connect({.connection = secrets.as("shop", broker)}).value();
  CHECK_THAT(error_of(Admin::connect(shop_with("new"))), Mentions("wrong"));
  edit_users(R"("shop's 密码")", R"(["shop's 密码", "new"])");
  CHECK_THAT(reload(), Mentions("closing 0 connection"));
  auto with_new = Producer::connect({.connection = shop_with("new")}).value();
  CHECK(with_old.send({.topic = "orders"}).ok());

  edit_users(R"("shop's 密码", )", "");
  CHECK_THAT(reload(), Mentions("closing 1 connection"));
  CHECK(wait_until([&] { return with_old.status().state == ConnectionState::refused; }));
  CHECK(with_new.send({.topic = "orders"}).ok());
}

TEST_CASE_METHOD(Rotating, "a consumer whose user loses a right, or is removed, gets no more messages") {
  auto reader =
      Receiver::subscribe({.connection = secrets.as("rival", broker), .group = "rival", .topics = {"rival"}}).value();
  const auto [old_text, new_text] = GENERATE(table<std::string, std::string>(
      {{R"(consume = {topics = ["rival"], )", "consume = {"}, {"[rival]", "[successor]"}}));
  edit_users(old_text, new_text);
  CHECK_THAT(reload(), Mentions("closing 1 connection"));
  CHECK(wait_until([&] { return reader.status().state == ConnectionState::refused; }));
  CHECK(Admin::connect(secrets.as("root", broker))->group("rival")->members.empty());
}

TEST_CASE_METHOD(Rotating, "a RocketMQ connection ends with the password that it has signed with") {
  broker.stop(SIGTERM);
  broker.flags() = {"--users-file", secrets.users};
  broker.start();
  Process openssl({"openssl", "dgst", "-sha1", "-binary", "-hmac", Secrets::kAsciiPassword},
                  {.input = "touristTBW102"});
  REQUIRE(openssl.wait() == 0);
  const std::string header = R"({"code":105,"extFields":{"AccessKey":"tourist","topic":"TBW102","Signature":")" +
                             wire::to_base64(openssl.output()) + R"("}})";
  const auto length = [](std::size_t small) { return std::string(3, '\0') + static_cast<char>(small); };
  const Socket client(broker.rocketmq_address());
  client.write(length(4 + header.size()) + length(header.size()) + header);
  REQUIRE_THAT(client.read(), Mentions("brokerDatas"));
  edit_users(Secrets::kAsciiPassword, "new");
  CHECK_THAT(reload(), Mentions("closing 1 connection"));
  CHECK(client.read().empty());
}

TEST_CASE_METHOD(Rotating, "a bad file changes nothing, and is reported") {
  edit_users("shop's 密码", "new");
  SECTION("a typo") {
    edit_users("monitor", "moniter");
    CHECK_THAT(reload(), Mentions("changed nothing") && Mentions("did you mean 'monitor'"));
  }
  SECTION("a key of another certificate") {
    std::filesystem::copy_file(Secrets().key, secrets.key, std::filesystem::copy_options::overwrite_existing);
    CHECK_THAT(reload(), Mentions("changed nothing") && Mentions("key"));
  }
  SECTION("an expired certificate") {
    const std::string good = harness::read_file(secrets.certificate);
    renew_certificate(-1);
    CHECK_THAT(reload(), Mentions("changed nothing") && Mentions("expired at"));
    expect_failure(check_config(), 2, "expired at");
    std::ofstream(secrets.certificate) << good;
  }
  CHECK(Admin::connect(secrets.as("shop", broker)).ok());
  CHECK_THAT(visit("/metrics").body, Mentions("\nhalfmq_reload_failed 1\n"));
}

TEST_CASE_METHOD(Rotating, "a new certificate is served at once, and a running client trusts its new authority") {
  const auto expiry = [&] {
    return visit("/api/overview").json().at("certificate_expiry_timestamp_seconds").as_int64();
  };
  ConnectionOptions connection = secrets.as("shop", broker);
  if (GENERATE(false, true)) connection.server += "," + broker.address();
  auto producer = Producer::connect({.connection = connection}).value();
  const std::int64_t before = expiry();
  const Secrets others;
  std::filesystem::rename(others.key, secrets.key);
  std::filesystem::rename(others.certificate, secrets.certificate);
  renew_certificate(90);
  CHECK(check_config().status == 0);
  CHECK_THAT(reload(), Mentions("closing 0 connection"));
  CHECK((expiry() - before) / 86400 == 60);

  broker.stop(SIGKILL);
  broker.start();
  CHECK(producer.send({.topic = "orders"}).ok());
}

TEST_CASE_METHOD(Rotating, "the page's token outlasts a restart, but not its password") {
  const std::string token(
      visit("/api/sign-in", {"--user", "watcher:watcher's 密码", "-X", "POST"}).json().at("token").as_string());
  const Strings bearing{"-H", "Authorization: Bearer " + token};
  broker.stop(SIGTERM);
  broker.start();
  CHECK(visit("/api/session", bearing).json().at("user") == "watcher");
  CHECK(visit("/api/sign-in", {bearing[0], bearing[1], "-X", "POST"}).status == 403);
  edit_users("watcher's 密码", "new");
  reload();
  CHECK(visit("/api/session", bearing).status == 401);
}

TEST_CASE("a token expires, and is good for no other user or time") {
  const broker::Users users{{"a", {.name = "a", .passwords = {"same"}}}, {"b", {.name = "b", .passwords = {"same"}}}};
  broker::Caller caller(&users, {}, 0);
  caller.sign_in("a", "same");
  const std::string token = caller.issue_token(broker::time_at(1000));
  const auto accepts = [&](const std::string& shown, std::int64_t now) {
    try {
      caller.sign_in_with_token(shown, broker::time_at(now));
      return true;
    } catch (const broker::Refusal&) {
      return false;
    }
  };
  CHECK(accepts(token, 999));
  CHECK_FALSE(accepts(token, 1000));
  for (const std::string& forged : Strings{"b" + token.substr(1), "a:9" + token.substr(3), "a", "a:", ""})
    CHECK_FALSE(accepts(forged, 0));
}

}  // namespace
}  // namespace halfmq::test
