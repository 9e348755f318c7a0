#pragma once

#include <fstream>

#include "tests/support/real.hpp"

namespace halfmq::test {

// A file of users, and a certificate for 127.0.0.1 that is its own authority.
class Secrets {
 public:
  // The tourist's. RocketMQ's gRPC clients do not agree on how to encode any other text.
  static constexpr auto kAsciiPassword = "plain-ascii";

  // Each other user's password is "NAME's 密码".
  Secrets() {
    std::ofstream(users) << R"(
      [root]
      password = "root's 密码"
      admin = true
      [watcher]
      password = "watcher's 密码"
      monitor = true
      [shop]
      password = "shop's 密码"
      send = {topics = ["order*"], groups = ["orders"]}
      consume = {topics = ["orders"], groups = ["orders"]}
      [tourist]
      password = "plain-ascii"
      send.topics = ["orders"]
      consume = {topics = ["orders"], groups = ["pushed", "simple"]}
      [rival]
      password = "rival's 密码"
      send = {topics = ["orders", "rival"], groups = ["rival"]}
      consume = {topics = ["rival"], groups = ["rival"]}
      admin.groups = ["rival"]
    )";
    std::filesystem::permissions(users, std::filesystem::perms::owner_all);
    REQUIRE(
        Process({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
                 "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate})
            .wait() == 0);
  }

  [[nodiscard]] static std::string password_of(const std::string& user) { return user + "'s 密码"; }
  [[nodiscard]] Strings flags() const { return {"--users-file", users, "--tls-cert", certificate, "--tls-key", key}; }

  [[nodiscard]] ConnectionOptions as(const std::string& user, const BrokerProcess& broker) const {
    ConnectionOptions connection = to(broker);
    connection.user = user;
    connection.password = password_of(user);
    connection.tls_ca = certificate;
    return connection;
  }

 private:
  TemporaryDirectory directory_;

 public:
  std::string users = directory_ / "users.toml";
  std::string certificate = directory_ / "cert.pem";
  std::string key = directory_ / "key.pem";
};

}  // namespace halfmq::test
