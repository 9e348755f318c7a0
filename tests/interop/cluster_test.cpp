#include <fstream>

#include "bench/harness/broker_cluster.hpp"
#include "tests/interop/clients.hpp"

namespace halfmq::test {
namespace {

// The scenario checks the deliveries, their order and who holds each queue; see java/FailingOver.java.
TEST_CASE("Java's transactions reach its orderly consumers though the leader is killed", "[interop]") {
  const std::string release = EACH_JAVA_RELEASE;
  harness::BrokerCluster cluster(3, {"--first-check-after", "500ms", "--check-interval", "200ms"});
  admin_of(cluster[0]).create_topic("orders").value();
  const std::size_t leader = cluster.await_whole();
  const BrokerProcess& survivor = cluster[(leader + 1) % 3];
  const std::string name_servers = cluster[leader].rocketmq_address() + ";" + survivor.rocketmq_address() + ";" +
                                   cluster[(leader + 2) % 3].rocketmq_address();

  const RocketMqClients clients(survivor);
  Process scenario(clients.java(release, {"Scenarios", name_servers, "leader-killed", "orders"}));
  await_output(scenario, "flowing");
  cluster[leader].stop(SIGKILL);
  REQUIRE(std::ofstream(clients.home() / "killed").good());
  const int status = scenario.wait(5min);
  CAPTURE(scenario.errors());
  REQUIRE(status == 0);

  constexpr std::string_view kConfirmed = "confirmed ";
  Strings confirmed;
  for (const std::string& line : lines_of(scenario.output())) {
    if (line.starts_with(kConfirmed)) confirmed.push_back(line.substr(kConfirmed.size()));
  }
  CHECK(sorted(visible(survivor, "orders")) == sorted(confirmed));
}

}  // namespace
}  // namespace halfmq::test
