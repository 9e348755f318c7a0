#include <numeric>
#include <regex>

#include "bench/harness/broker_cluster.hpp"
#include "tests/interop/clients.hpp"
#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

// Returns the database's JDBC URL.
std::string create_tables(const TestDatabase& test) {
  for (const std::string& statement : schema_of(Dialect::postgresql)) test.query(statement);
  for (const std::string table : {"jdbc_orders", "jdbc_deductions"})
    test.query("CREATE TABLE " + table + " (order_id text)");
  return std::regex_replace(test.url, std::regex("postgresql://(.*):(.*)@(.*)"),
                            "jdbc:postgresql://$3?user=$1&password=$2");
}

// Waits until nothing is left to do. Then each order must have one message, and have been deducted once.
void audit(const TestDatabase& test, const BrokerProcess& broker) {
  REQUIRE(wait_until(
      [&] { return admin_of(broker).open_transactions()->empty() && progress(broker, "stock").backlog == 0; }, 3min));
  const auto orders_in = [&](const std::string& table) {
    return test.query("SELECT string_agg(order_id, ' ' ORDER BY order_id) FROM " + table).text(0, 0);
  };
  CHECK(orders_in("jdbc_deductions") == orders_in("jdbc_orders"));
  const auto sizes = admin_of(broker).topic("orders")->queue_sizes;
  CHECK(std::cmp_equal(std::reduce(sizes.begin(), sizes.end()), test.count("jdbc_orders")));
}

// `kill` kills a broker, and starts it again.
void grpc_drill(const BrokerProcess& broker, const std::string& endpoints, const std::function<void()>& kill) {
  const TestDatabase test(Dialect::postgresql);
  const std::string url = create_tables(test);
  const RocketMqClients clients(broker);
  const auto start = [&](Strings role) {
    role.insert(role.begin(), {"GrpcShop", endpoints, url});
    return std::make_unique<Process>(clients.java("grpc-java", role));
  };
  const Strings endless{"orders", "1000000"};
  auto stock = start({"stock"});
  std::array shops{start(endless), start(endless)};
  const auto await_flow = [&] {
    for (const char* table : {"jdbc_orders", "jdbc_deductions"}) {
      const auto wanted = test.count(table) + 25;
      const bool grew = wait_until([&] { return test.count(table) >= wanted; }, 3min);
      CAPTURE(table, stock->errors(), shops[0]->errors(), shops[1]->errors());
      REQUIRE(grew);
    }
  };
  for (std::size_t round = 0; round < 3; ++round) {
    await_flow();
    kill();
    await_flow();
    if (round == 0) shops[0] = start(endless);
    if (round == 1) stock = start({"stock"});
  }
  shops = {start({"orders", "10"}), nullptr};
  await_output(*shops[0], "placed 10");
  audit(test, broker);
}

void drill(const std::string& release) {
  const TestDatabase test(Dialect::postgresql);
  const std::string url = create_tables(test);

  BrokerProcess broker({"--first-check-after", "500ms", "--check-interval", "200ms"});
  admin_of(broker).create_topic("orders").value();
  const RocketMqClients clients(broker);
  const auto start = [&](Strings role) {
    role.insert(role.begin(), {"JdbcShop", clients.name_server(), url});
    return std::make_unique<Process>(clients.java(release, role));
  };
  const Strings endless{"orders", "1000000"};
  auto stock = start({"stock"});
  std::array shops{start(endless), start(endless)};
  const auto await_more = [&](const std::string& table) {
    const auto wanted = test.count(table) + 25;
    const bool grew = wait_until([&] { return test.count(table) >= wanted; }, 3min);
    CAPTURE(table, stock->errors(), shops[0]->errors(), shops[1]->errors());
    REQUIRE(grew);
  };
  await_more("jdbc_deductions");
  for (std::size_t kill = 0; kill < 6; ++kill) {
    await_more("jdbc_orders");
    broker.stop(SIGKILL);
    broker.start();
    if (kill % 3 == 0) shops.at(kill % 2) = start(endless);
  }
  stock = start({"stock"});
  shops = {start({"orders", "10"}), nullptr};
  await_output(*shops[0], "placed 10");
  audit(test, broker);

  // A plain send whose reply is lost is stored again when its client retries.
  const auto deductions = test.count("jdbc_deductions");
  const auto retrying = std::make_unique<Process>(clients.java(release, {"Resending", clients.name_server()}));
  await_output(*retrying, "sent twice");
  REQUIRE(wait_until([&] { return progress(broker, "stock").backlog == 0; }, 3min));
  CHECK(test.count("jdbc_deductions") == deductions + 1);

  // The dedup rows are the SDK's own, so it repeats nothing either.
  stock.reset();
  REQUIRE(wait_until([&] { return progress(broker, "stock").consumers == 0; }));
  admin_of(broker).rewind("stock", kOldest).value();
  Collected repeated;
  const auto consumer =
      Consumer::subscribe({.connection = to(broker), .group = "stock", .topics = {"orders"}}, test.db,
                          [&](SqlConnection&, const ReceivedMessage& message, Outbox&) { repeated.add(message.body); })
          .value();
  CHECK(wait_until([&] { return progress(broker, "stock").backlog == 0; }));
  CHECK(repeated.get().empty());
}

TEST_CASE("Java 4.9 and JDBC: killing the broker and the services loses and repeats nothing", "[interop]") {
  drill("java4");
}
TEST_CASE("gRPC and JDBC: killing the broker and the services loses and repeats nothing", "[interop]") {
  BrokerProcess broker({"--first-check-after", "500ms", "--check-interval", "200ms"});
  grpc_drill(broker, broker.rocketmq_address(), [&] {
    broker.stop(SIGKILL);
    broker.start();
  });
}

TEST_CASE("gRPC and JDBC: killing a cluster's leader and the services loses and repeats nothing", "[interop]") {
  harness::BrokerCluster cluster(3, {"--first-check-after", "500ms", "--check-interval", "200ms"});
  const std::string endpoints =
      cluster[0].rocketmq_address() + ";" + cluster[1].rocketmq_address() + ";" + cluster[2].rocketmq_address();
  grpc_drill(cluster[0], endpoints, [&] {
    const std::size_t leader = cluster.await_whole();
    cluster[leader].stop(SIGKILL);
    // It stays down until another node has taken over.
    admin_of(cluster[(leader + 1) % 3]).topics().value();
    cluster[leader].start();
  });
}

TEST_CASE("Java 5 and JDBC: killing the broker and the services loses and repeats nothing", "[interop]") {
  drill("java5");
}

}  // namespace
}  // namespace halfmq::test
