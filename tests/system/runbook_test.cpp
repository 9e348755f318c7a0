// The operator's tasks of docs/cluster.md and docs/backups.md, on real nodes.
#include <atomic>
#include <fstream>
#include <regex>

#include "bench/harness/broker_cluster.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/http.hpp"
#include "tests/support/secrets.hpp"

namespace halfmq::test {
namespace {

namespace fs = std::filesystem;
using harness::BrokerCluster;

// Commits one transaction after another, and keeps any error.
class Load {
 public:
  explicit Load(const std::string& server)
      : producer_(Producer::connect({.connection = to(server), .group = "shop"}).value()),
        thread_([this](const std::stop_token& stop) {
          for (; !stop.stop_requested(); ++committed_) {
            auto transaction = producer_.prepare({{.topic = "orders", .body = std::to_string(committed_ + 1)}});
            if (const Status status = transaction ? transaction->commit() : transaction.error(); !status)
              errors_.add(status.error().message);
          }
        }) {}

  // Waits for some more commits, stops, and returns the bodies of all.
  Strings finish() {
    REQUIRE(wait_until([this, goal = committed_ + 10] { return committed_ >= goal; }));
    thread_ = {};
    CHECK(errors_.get().empty());
    return numbers(1, committed_);
  }

 private:
  Producer producer_;
  std::atomic<int> committed_ = 0;
  Collected errors_;
  std::jthread thread_;
};

Finished restore(const fs::path& from, const fs::path& to) {
  return run("halfmq-broker", {"restore", "--from", from, "--data-dir", to});
}

// The topic as a broker has it that is restored from there, and then resumed.
Strings restored_orders(const fs::path& from) {
  BrokerProcess broker;
  broker.stop(SIGTERM);
  fs::remove_all(broker.data_dir());
  CHECK_THAT(restore(from, broker.data_dir()).output, Mentions("halfmq resume"));
  broker.start();
  expect_failure(cli(broker, {"send", "orders", "early"}), 1, "is held");
  succeed(broker, {"resume"});
  return visible(broker, "orders");
}

TEST_CASE("under load, three nodes become five, every disk is replaced, and the first two nodes are removed") {
  BrokerCluster cluster(3);
  Load load(cluster.addresses());
  cluster.grow(2);
  for (std::size_t node = 0; node < cluster.size(); ++node) {
    cluster.wipe(node);
    cluster.await_whole();
    CHECK(http("http://" + cluster[node].admin_address() + "/readyz/voter").status == 200);
  }
  succeed(cluster[4], {"cluster", "transfer", cluster.peer_address(0)});
  for (const std::size_t node : {0U, 1U}) {
    succeed(cluster[node], {"cluster", "remove", cluster.peer_address(node)});
    CHECK_THAT(http("http://" + cluster[node].admin_address() + "/readyz").body, Mentions("has been removed"));
    cluster[node].stop(SIGTERM);
  }
  REQUIRE(wait_until([&] { return cluster.status(2)->nodes.size() == 3; }));
  cluster[4].stop(SIGKILL);
  const Strings committed = load.finish();
  REQUIRE(wait_until([&] { return cluster.status(2)->spare_nodes == 0 && cluster.status(3)->spare_nodes == 0; }));
  expect_failure(cli(cluster[2], {"cluster", "remove", cluster.peer_address(3)}), 1, "no majority");
  CHECK(visible(cluster[2], "orders") == committed);
}

TEST_CASE("a rolling upgrade across a feature level fails no call") {
  BrokerCluster cluster(3, {"--feature-level=1"});
  Load load(cluster.addresses());
  for (std::size_t node = 0; node < cluster.size(); ++node) {
    CHECK(cluster.status(node)->feature_level == 1);
    CHECK(cluster[node].stop(SIGTERM) == 0);
    std::erase(cluster[node].flags(), "--feature-level=1");
    cluster[node].start();
    cluster.await_whole();
  }
  CHECK(wait_until([&] { return cluster.status(0)->feature_level == 5; }));
  const Strings committed = load.finish();
  CHECK(visible(cluster[0], "orders") == committed);
}

TEST_CASE("a cluster under load is backed up through a follower, and its last survivor is restored the same way") {
  BrokerCluster cluster(3);
  const TemporaryDirectory directory;
  const std::size_t follower = (cluster.await_whole() + 1) % 3;
  Load load(cluster.addresses());
  REQUIRE(cli(cluster[follower], {"backup", directory / "backup"}).status == 0);
  succeed(cluster[follower], {"cluster", "transfer"});
  const Strings committed = load.finish();
  const Finished second = cli(cluster[follower], {"backup", directory / "backup", "--json"});
  CHECK_THAT(second.errors, Mentions("100%"));
  CHECK(json::parse(second.output).at("added_bytes").as_int64() < json::parse(second.output).at("bytes").as_int64());
  CHECK_THAT(run("halfmq", {"backup", directory / "backup", "--verify"}).output, Mentions("intact"));
  CHECK(restored_orders(directory / "backup") == committed);

  const std::size_t leader = cluster.await_whole();
  send_all(cluster[leader], "orders", {"last"});
  for (std::size_t node = 0; node < 3; ++node) cluster[node].stop(SIGKILL);
  const Strings survived = restored_orders(cluster[leader].data_dir());
  CHECK(survived.size() >= committed.size());

  // The restored node founds a new cluster, which refuses the old nodes until they are emptied.
  fs::rename(cluster[leader].data_dir(), directory / "survivor");
  REQUIRE(restore(directory / "survivor", cluster[leader].data_dir()).status == 0);
  for (std::size_t node = 0; node < 3; ++node) cluster[node].start();
  log_with(cluster[leader], "it has the data of cluster");
  for (const std::size_t other : {1U, 2U}) cluster.wipe((leader + other) % 3);
  cluster.await_whole();
  succeed(cluster[leader], {"cluster", "transfer"});
  succeed(cluster[leader], {"resume"});
  CHECK(visible(cluster[leader], "orders") == survived);
}

TEST_CASE("a backup or a restore that is refused says why, and changes nothing") {
  BrokerProcess broker;
  send_all(broker, "orders", {"paid"});
  const TemporaryDirectory directory;
  const fs::path backup = directory / "backup";
  std::ofstream(directory / "notes.txt") << "mine";
  expect_failure(cli(broker, {"backup", directory.path()}), 1, "notes.txt is not part of a backup");
  expect_failure(restore(directory.path(), directory / "new"), 1, "this is not a backup");
  CHECK(std::distance(fs::directory_iterator(directory.path()), {}) == 1);

  REQUIRE(cli(broker, {"backup", backup}).status == 0);
  expect_failure(cli(BrokerProcess(), {"backup", backup}), 1, "another broker");
  expect_failure(run("halfmq-broker", {"--data-dir", backup}), 1, "holds a backup");
  expect_failure(restore(backup, broker.data_dir()), 1, "in use");
  broker.stop(SIGTERM);
  expect_failure(restore(backup, broker.data_dir()), 1, "is not empty");
  broker.start();
  CHECK(visible(broker, "orders") == Strings{"paid"});

  const fs::path segment = backup / "00000000000000000000.log";
  fs::resize_file(segment, fs::file_size(segment) - 1);
  for (const Finished& refused : {restore(backup, directory / "new"), cli(broker, {"backup", backup}),
                                  run("halfmq", {"backup", backup, "--verify"})})
    expect_failure(refused, 1, segment.string() + " is cut short");
  CHECK_FALSE(fs::exists(directory / "new"));
}

TEST_CASE("no broker starts on a restore that was interrupted, and the restore can be run again") {
  const harness::ReservedPort port;
  BrokerProcess broker;
  const TemporaryDirectory directory;
  REQUIRE(cli(broker, {"backup", directory.path()}).status == 0);
  broker.stop(SIGTERM);
  std::ofstream(broker.data_dir() / "FORMAT") << "restoring\n";
  CHECK_THROWS_WITH(broker.start(), Mentions("was interrupted"));
  CHECK(restore(directory.path(), broker.data_dir()).status == 0);
  // With peers, a directory in which nothing was ever stored would count as empty.
  broker.flags() = {"--peers", port.address(), "--peer-listen", port.address()};
  broker.start();
  CHECK(admin_of(broker).losses()->is_held);
}

TEST_CASE("a backup and the removal of a node need the admin right") {
  const Secrets secrets;
  const BrokerProcess broker(secrets.flags());
  const TemporaryDirectory directory;
  const auto back_up_as = [&](const std::string& user) {
    return run(
        "halfmq",
        {"--server", broker.address(), "--tls-ca", secrets.certificate, "--user", user, "backup", directory / user},
        {.environment = {"HALFMQ_PASSWORD=" + Secrets::password_of(user)}});
  };
  for (const std::string user : {"watcher", "rival"}) {
    expect_failure(back_up_as(user), 1, "take a backup");
    CHECK_FALSE(fs::exists(directory / user));
    CHECK(Admin::connect(secrets.as(user, broker))->remove_node("any").error().code == ErrorCode::forbidden);
  }
  CHECK(back_up_as("root").status == 0);
  CHECK((fs::status(directory / "root").permissions() & fs::perms::others_all) == fs::perms::none);
}

TEST_CASE("the image, the Compose file and the StatefulSet set only variables that the broker knows") {
  const std::regex variable(R"(HALFMQ_([A-Z_]+))");
  const std::string help = run("halfmq-broker", {"--help"}).output;
  for (const char* name : {"Dockerfile", "packaging/compose.yaml", "packaging/kubernetes.yaml"}) {
    const std::string text = harness::read_file(fs::path(HALFMQ_SOURCE_DIR) / name);
    for (auto match = std::sregex_iterator(text.begin(), text.end(), variable); match != std::sregex_iterator();
         ++match) {
      std::string flag = "--" + (*match)[1].str() + " ";
      std::ranges::transform(flag, flag.begin(),
                             [](char letter) { return letter == '_' ? '-' : static_cast<char>(std::tolower(letter)); });
      CHECK_THAT(help, Mentions(flag));
    }
  }
}

}  // namespace
}  // namespace halfmq::test
