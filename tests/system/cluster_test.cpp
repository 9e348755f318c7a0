// Real nodes, with real clients.
#include <fstream>
#include <future>

#include "bench/harness/broker_cluster.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/http.hpp"
#include "tests/support/secrets.hpp"

namespace halfmq::test {
namespace {

namespace fs = std::filesystem;
using harness::BrokerCluster;

Strings roles_seen_by(const BrokerProcess& node) {
  Strings roles;
  const json::value status = ask(node, {"cluster", "status"});
  for (const json::value& row : status.at("nodes").as_array()) roles.emplace_back(row.at("role").as_string());
  return sorted(roles);
}

std::string write_key(const TemporaryDirectory& directory, const std::string& name, const std::string& key) {
  std::ofstream(directory / name) << key;
  fs::permissions(directory / name, fs::perms::owner_all);
  return directory / name;
}

TEST_CASE("calls in flight take effect once when the only node that the client was given fails as the leader") {
  const int signal = GENERATE(SIGKILL, SIGSTOP, SIGTERM);
  BrokerCluster cluster(3);
  const std::size_t leader = cluster.await_whole();
  auto producer = Producer::connect({.connection = to(cluster[leader]), .group = "shop"}).value();
  Collected seen;
  const auto consumer = Consumer::subscribe({.connection = to(cluster[leader]), .group = "stock", .topics = {"orders"}},
                                            [&](const ReceivedMessage& message) { seen.add(message.body); })
                            .value();
  auto undecided = producer.prepare({{.topic = "orders", .body = "0"}}).value();
  for (const std::string& body : numbers(1, 2000)) {
    producer.send_async({.topic = "orders", .body = body}, nullptr).value();
    if (body == "1000") cluster[leader].process().signal(signal);
  }
  undecided.commit().value();
  producer.flush().value();

  CHECK(sorted(visible(cluster[(leader + 1) % 3], "orders")) == sorted(numbers(0, 2000)));
  CHECK(wait_until([&] {
    const Strings bodies = seen.get();
    return std::set(bodies.begin(), bodies.end()).size() == 2001;
  }));
}

TEST_CASE("a follower relays the admin page, and answers for itself what is about the node") {
  BrokerCluster cluster(3);
  const std::size_t leader = cluster.await_whole();
  const BrokerProcess& follower = cluster[(leader + 1) % 3];
  succeed(follower, {"send", "orders", "paid"});
  CHECK_THAT(http(follower, "/api/topics").body, Mentions("orders"));
  CHECK(http(follower, "/readyz").status == 200);
  CHECK(http(follower, "/api/cluster").json().at("spare_nodes") == 1);
  CHECK_THAT(http(follower, "/metrics").body,
             Mentions("halfmq_cluster_is_leader 0") && !Mentions("halfmq_lag_messages") &&
                 Mentions("halfmq_cluster_peer_up{peer=\"" + cluster.peer_address(leader) + "\"} 1"));
  CHECK_THAT(http(cluster[leader], "/metrics").body,
             Mentions("halfmq_cluster_is_leader 1") && Mentions("halfmq_lag_messages"));

  CHECK(roles_seen_by(follower) == Strings{"follower", "follower", "leader"});
  CHECK_THAT(succeed(follower, {"cluster", "transfer", cluster.peer_address((leader + 2) % 3)}), Mentions("elected"));
  CHECK(cluster.await_whole() == (leader + 2) % 3);
  expect_failure(cli(follower, {"cluster", "transfer", "nowhere:1"}), 1, "is not among the peers");
}

TEST_CASE("without a majority nothing is confirmed, and every interface says so") {
  BrokerCluster cluster(3);
  const std::size_t leader = cluster.await_whole();
  BrokerProcess& survivor = cluster[leader];
  auto producer =
      Producer::connect({.connection = {.server = survivor.address(), .timeout = kBriefPatience / 2}}).value();
  for (const std::size_t other : {1U, 2U}) cluster[(leader + other) % 3].stop(SIGKILL);

  const Error error = producer.send({.topic = "orders", .body = "in doubt"}).error();
  CHECK(error.code == ErrorCode::outcome_unknown);
  CHECK_THAT(error.message, Mentions("no majority"));
  expect_failure(run("halfmq", {"--server", survivor.address(), "--timeout=3s", "topic", "list"}), 1, "no majority");
  CHECK(http(survivor, "/readyz").status == 503);
  CHECK_THAT(http(survivor, "/api/topics").body, Mentions("no majority"));
  CHECK_THAT(http(survivor, "/metrics").body, Mentions("halfmq_cluster_spare_nodes -1"));
  CHECK(roles_seen_by(survivor) == Strings{"follower", "unreachable", "unreachable"});

  cluster[(leader + 1) % 3].start();
  send_all(survivor, "orders", {"later"});
  CHECK_THAT(succeed(survivor, {"cluster", "status"}), Mentions("the loss of one more node"));
}

TEST_CASE("peers with a key keep out a node without it, and a relayed client needs its own user and TLS") {
  const Secrets secrets;
  const TemporaryDirectory directory;
  const std::string key = write_key(directory, "key", "0123456789abcdef0123456789abcdef\n");
  Strings flags = secrets.flags();
  flags.insert(flags.end(), {"--peer-key-file", key});
  BrokerCluster cluster(
      3, flags, fs::temp_directory_path(), BrokerCluster::Network::direct,
      {.user = "watcher", .password = Secrets::password_of("watcher"), .tls_ca = secrets.certificate});
  const std::size_t leader = cluster.await_whole();
  BrokerProcess& follower = cluster[(leader + 1) % 3];

  const std::string api = "https://" + follower.admin_address() + "/api/topics";
  CHECK(http(api, {"--cacert", secrets.certificate}).status == 401);
  CHECK(http(api, {"--cacert", secrets.certificate, "-u", "watcher:" + Secrets::password_of("watcher")}).status == 200);
  CHECK(Producer::connect({.connection = to(follower)}).error().code == ErrorCode::forbidden);
  CHECK(Producer::connect({.connection = secrets.as("shop", follower)})->send({.topic = "orders"}).ok());
  CHECK(cluster_status(secrets.as("shop", follower)).error().code == ErrorCode::forbidden);
  CHECK(Admin::connect(secrets.as("watcher", follower))->transfer_leadership().error().code == ErrorCode::forbidden);

  // The same key, as Windows would save it, is still the same.
  follower.stop(SIGTERM);
  write_key(directory, "key",
            "\xEF\xBB\xBF"
            "0123456789abcdef0123456789abcdef\r\n");
  follower.start();
  cluster.await_whole();
  follower.stop(SIGTERM);
  write_key(directory, "key", "another key, which is long enough");
  follower.start();
  log_with(cluster[leader], "does not have the key");
  log_with(follower, "does not accept this one's key");
  CHECK(wait_until([&] { return cluster.status(leader)->spare_nodes == 0; }));
}

TEST_CASE("garbage on the peer port ends only its own connection") {
  BrokerCluster cluster(3);
  const std::size_t leader = cluster.await_whole();
  const std::uint64_t term = cluster.status(leader)->term;
  for (const std::string& garbage : {std::string("GET / HTTP/1.1\r\n\r\n"), std::string(4, '\0'),
                                     std::string(64, '\xff'), std::string("\0\0\0\x0c", 4) + std::string(12, 'x')}) {
    const Socket socket(cluster.peer_address(leader));
    socket.write(garbage);
    CHECK(socket.read().empty());
  }
  log_with(cluster[leader], "malformed frame");
  send_all(cluster[leader], "orders", {"paid"});
  CHECK(cluster.status(leader)->term == term);
}

TEST_CASE("a single broker of format 1 grows into three, and a node with other settings is refused by name") {
  const std::array<harness::ReservedPort, 3> ports;
  const std::string peers = ports[0].address() + "," + ports[1].address() + "," + ports[2].address();
  const auto flags = [&](std::size_t node, const std::string& retention) {
    return Strings{"--peers", peers, "--peer-listen", ports.at(node).address(), "--retention", retention};
  };
  std::optional<BrokerProcess> first(std::in_place, flags(0, "1000d"));
  first->stop(SIGTERM);
  fs::remove_all(first->data_dir());
  fs::copy(fs::path(HALFMQ_SOURCE_DIR) / "tests/fixtures/format-1", first->data_dir(), fs::copy_options::recursive);
  first->start();
  BrokerProcess second(flags(1, "1000d"));
  std::optional<BrokerProcess> third(std::in_place, flags(2, "1h"));
  CHECK_THAT(log_with(second, "refused the node " + ports[2].address()), Mentions("--retention is '1h'"));

  third.reset();
  third.emplace(flags(2, "1000d"));
  REQUIRE(wait_until([&] { return roles_seen_by(second) == Strings{"follower", "follower", "leader"}; }));
  REQUIRE(wait_until(
      [&] { return cluster_status(to(*third))->spare_nodes == 1 && cluster_status(to(second))->spare_nodes == 1; }));
  first->stop(SIGKILL);
  CHECK(succeed(second, {"consume", "orders", "--group", "stock", "--count", "1"}) == "unread\n");
  CHECK(admin_of(second).dead_letters("stock")->size() == 1);

  const auto offline = [&](Strings words) {
    words.insert(words.end(), {"--data-dir", first->data_dir(), "--listen=127.0.0.1:0", "--rocketmq-listen=off",
                               "--admin-listen=off"});
    return run("halfmq-broker", words);
  };
  CHECK_THAT(offline({}).errors, Mentions("start it with that cluster's --peers"));
  REQUIRE(offline({"repair", "--leave-cluster"}).status == 0);
  BrokerProcess survivor;
  survivor.stop(SIGTERM);
  fs::remove_all(survivor.data_dir());
  fs::rename(first->data_dir(), survivor.data_dir());
  survivor.start();
  CHECK(admin_of(survivor).dead_letters("stock")->size() == 1);
  CHECK(admin_of(survivor).losses()->is_held);
}

TEST_CASE("mistakes in the cluster's flags are refused before anything starts") {
  const TemporaryDirectory directory;
  const auto check = [](Strings flags, const std::string& cause) {
    flags.insert(flags.begin(), "check-config");
    expect_failure(run("halfmq-broker", flags), 2, cause);
  };
  const std::string listen = "--peer-listen=127.0.0.1:1";
  check({"--peers=127.0.0.1:1,127.0.0.1:2"}, "goes together with --peer-listen");
  check({listen, "--peers=127.0.0.1:2,127.0.0.1:3"}, "must name this node once");
  check({listen, "--peers=127.0.0.1:1,127.0.0.1:2,127.0.0.1:2"}, "twice");
  check({listen, "--peers=127.0.0.1:1;127.0.0.1:2"}, "is not HOST:PORT");
  check({listen, "--peers=127.0.0.1:1,192.0.2.1:1"}, "set --peer-key-file");
  check({listen, "--peers=127.0.0.1:1", "--peer-key-file", write_key(directory, "short", "secret")}, "fewer than 16");
  CHECK(run("halfmq-broker", {"check-config", listen, "--peers=LocalHost:1, 127.0.0.1:2"}).status == 0);
}

TEST_CASE("a cluster's chaos drill passes its audit through every kind of fault") {
  const Finished drill = run("halfmq-bench", {"chaos", "--nodes=3", "--transactions=30000", "--kills=15", "--json"});
  CAPTURE(drill.errors);
  REQUIRE(drill.status == 0);
  CHECK(json::parse(drill.output).at("failover_ms").as_object().size() == 15);
}

TEST_CASE("the cluster's demo ends with a clean audit") {
  Process demo({HALFMQ_SOURCE_DIR "/scripts/demo-cluster"},
               {.environment = {"HALFMQ_BIN=" + fs::path(harness::sibling_program("halfmq")).parent_path().string()}});
  const int status = demo.wait(5min);
  CAPTURE(demo.output(), demo.errors());
  CHECK(status == 0);
  CHECK_THAT(demo.output(), Mentions("Audited by SQL"));
}

}  // namespace
}  // namespace halfmq::test
