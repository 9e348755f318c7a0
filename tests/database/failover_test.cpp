#include "bench/harness/broker_cluster.hpp"
#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

TEST_CASE("transact and a handler ride out the loss of the leader, and each message takes effect once") {
  const TestDatabase shop(EACH_DIALECT);
  const TestDatabase stock(shop.dialect);
  harness::BrokerCluster cluster(3);
  auto producer = attach(to(cluster.addresses()), shop.db);
  const Consumer consumer = apply_once(cluster[0], stock.db);

  int notes = 0;
  for (const int signal : {SIGKILL, SIGSTOP}) {
    BrokerProcess& leader = cluster[cluster.await_whole()];
    for (int count = 0; count < 10; ++count) {
      const auto work = [&, note = write_note(std::to_string(++notes))](SqlConnection& sql, Outbox& out) {
        note(sql, out);
        if (count == 5) leader.process().signal(signal);
      };
      REQUIRE(producer.transact(shop.db, work, kPatient).ok());
    }
    leader.stop(SIGKILL);
    leader.start();
  }
  CHECK(sorted(settled(cluster[0])) == sorted(numbers(1, notes)));
  await_no_backlog(cluster[0]);
  CHECK(stock.notes("effects") == sorted(numbers(1, notes)));
  CHECK(sorted(settled(cluster[0], "results")) == sorted(numbers(1, notes)));
}

}  // namespace
}  // namespace halfmq::test
