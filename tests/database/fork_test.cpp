// A process that forks, with clients and databases open.
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

// Returns the child's findings. Its assertions would be lost with it.
std::string in_child(const std::function<std::string()>& work) {
  const TemporaryDirectory scratch;
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    std::string findings;
    try {
      findings = work();
    } catch (const std::exception& error) {
      findings = error.what();
    }
    std::ofstream(scratch / "findings") << findings;
    ::_exit(0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  REQUIRE(status == 0);
  return harness::read_file(scratch / "findings");
}

TEST_CASE("a forked child is refused its parent's clients, can drop them, and leaves them working") {
  WorkflowRig rig(Dialect::postgresql);
  const auto db = rig.test.db;
  std::optional producer = attach(to(rig.broker), db);
  std::optional admin = admin_of(rig.broker);
  std::optional receiver =
      Receiver::subscribe({.connection = to(rig.broker), .group = "audit", .topics = {"orders"}}).value();
  const auto take_effect = [](SqlConnection& sql, const ReceivedMessage& message, Outbox&) {
    sql.query("INSERT INTO effects VALUES (?)", message.body);
  };
  std::optional consumer =
      Consumer::subscribe({.connection = to(rig.broker), .group = "stock", .topics = {"orders"}}, db, take_effect)
          .value();
  std::optional service = rig.serve(Steps());
  producer->transact(db, write_note("1"), kPatient).value();
  std::optional delivery = receiver->receive(kPatience).value();

  const std::string findings = in_child([&] {
    const std::array refusals{producer->send({.topic = "orders"}).error(),
                              producer->send_async({.topic = "orders"}, nullptr).error(),
                              producer->transact(db, write_note("never")).error(),
                              producer->flush().error(),
                              admin->topics().error(),
                              receiver->receive(kPatience).error(),
                              consumer->close().error(),
                              service->close().error()};
    for (const Error& refusal : refusals) {
      if (refusal.message.find("fork()") == std::string::npos) return refusal.message;
    }
    delivery.reset();
    receiver.reset();
    consumer.reset();
    service.reset();
    admin.reset();
    *producer = attach(to(rig.broker), db);
    producer->transact(db, write_note("2"), kPatient).value();
    producer.reset();
    return std::string("ok");
  });
  CHECK(findings == "ok");

  CHECK(delivery->ack().ok());
  CHECK(producer->transact(db, write_note("3"), kPatient).ok());
  CHECK(wait_until([&] { return rig.test.notes("effects") == numbers(1, 3); }));
}

TEST_CASE("a forked child gets database connections of its own, or an error") {
  const TestDatabase test(EACH_DIALECT);
  auto lent = test.borrow();
  test.query("INSERT INTO notes VALUES ('1')");
  CHECK_THAT(in_child([&] { return lent->query("SELECT 1").text(); }), Mentions("fork()"));

  if (test.dialect == Dialect::sqlite) {
    CHECK_THAT(in_child([&] { return test.query("SELECT 1").text(); }), Mentions("fork()"));
    CHECK_THAT(in_child([&] { return open_database(test.url).error().message; }), Mentions("fork()"));
    CHECK(in_child([&] {
            return open_database(test.url + "2").value()->acquire(Database::Purpose::work)->query("SELECT 1").text();
          }) == "1");
  } else {
    const std::string ask = test.dialect == Dialect::mysql ? "SELECT CONNECTION_ID()" : "SELECT pg_backend_pid()";
    const std::string own = test.query(ask).text();
    const std::string other = in_child([&] {
      lent.reset();
      return test.query(ask).text();
    });
    CHECK(std::stoll(other) != std::stoll(own));
    CHECK(test.query(ask).text() == own);
  }
  CHECK(lent->query("SELECT COUNT(*) FROM notes").number() == 1);
}

}  // namespace
}  // namespace halfmq::test
