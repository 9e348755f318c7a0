// What teams put in front of their database servers, and do to them.
#include <unistd.h>

#include <fstream>
#include <future>

#include "tests/support/workflows.hpp"

namespace halfmq::test {
namespace {

// In transaction mode, with so few sessions that its clients keep getting each other's.
class PgBouncer {
 public:
  PgBouncer(const TestDatabase& test, int sessions) : url(test.url_through(port_.address())) {
    const auto port_of = [](const std::string& address) { return address.substr(address.rfind(':') + 1); };
    const std::size_t begin = test.url.find("://") + 3;
    std::string login = test.url.substr(begin, test.url.rfind('@') - begin);
    std::ofstream(directory_ / "users") << '"' << login.replace(login.find(':'), 1, "\" \"") << "\"\n";
    std::ofstream(directory_ / "config") << "[databases]\n* = host=127.0.0.1 port=" << port_of(test.address())
                                         << "\n[pgbouncer]\nlisten_addr = 127.0.0.1\nunix_socket_dir =\nlisten_port = "
                                         << port_of(port_.address())
                                         << "\nauth_type = scram-sha-256\nauth_file = " << directory_ / "users"
                                         << "\npool_mode = transaction\ndefault_pool_size = " << sessions
                                         << (::geteuid() == 0 ? "\nuser = nobody\n" : "\n");
    process_ = std::make_unique<Process>(
        Strings{HALFMQ_SOURCE_DIR "/build/pgbouncer/usr/sbin/pgbouncer", directory_ / "config"});
    REQUIRE(wait_until([&] { return open_database(url).ok(); }));
  }

 private:
  TemporaryDirectory directory_;
  harness::ReservedPort port_;
  std::unique_ptr<Process> process_;

 public:
  std::string url;
};

TEST_CASE("behind PgBouncer, clients that share a session run their own statements and leave no settings") {
  const TestDatabase test(Dialect::postgresql);
  test.query("ALTER DATABASE " + test.query("SELECT current_database()").text() + " SET synchronous_commit = off");
  const PgBouncer pooler(test, 1);
  const auto db = open_database(pooler.url).value();
  const auto one = db->acquire(Database::Purpose::work);
  const auto other = db->acquire(Database::Purpose::background);
  for (const std::string& note : numbers(1, 2)) {
    one->query("INSERT INTO notes VALUES (?)", note);
    other->query("INSERT INTO effects VALUES (?)", "other");
  }
  CHECK(test.notes() == numbers(1, 2));
  CHECK(test.notes("effects") == Strings(2, "other"));

  const auto settings = [](SqlConnection& sql) {
    return sql.query("SELECT current_setting('lock_timeout') || ' ' || current_setting('synchronous_commit')").text();
  };
  other->query("BEGIN");
  CHECK(settings(*other) == "1s on");
  other->query("COMMIT");
  CHECK(settings(*one) == "0 off");
}

TEST_CASE("behind PgBouncer, transact, the dedup table and two-phase commit work") {
  WorkflowRig rig(Dialect::postgresql);
  const PgBouncer pooler(rig.test, 3);
  const auto db = open_database(pooler.url).value();
  auto producer = attach(to(rig.broker), db);
  const auto take_effect = [](SqlConnection& sql, const ReceivedMessage& message, Outbox&) {
    sql.query("INSERT INTO effects VALUES (?)", message.body);
  };
  const auto consumer =
      Consumer::subscribe({.connection = to(rig.broker), .group = "stock", .topics = {"orders"}}, db, take_effect)
          .value();
  std::vector<std::future<Status>> calls;
  for (int round = 0; round < 2; ++round) {
    for (const std::string& note : numbers(1, 8))
      calls.push_back(std::async(std::launch::async,
                                 [&, note] { return producer.transact(db, note, write_note(note), kPatient); }));
  }
  for (auto& call : calls) CHECK(call.get().ok());
  CHECK(settled(rig.broker).size() == 8);
  REQUIRE(wait_until([&] { return progress(rig.broker, "stock").backlog == 0; }));
  CHECK(rig.test.notes("effects") == numbers(1, 8));

  auto service = rig.serve(
      Steps().two_phase(
          "note", [](SqlConnection& sql, const Step& step) { sql.query("INSERT INTO notes VALUES (?)", step.input); }),
      {}, db);
  rig.initiator.begin_two_phase("w", unhurried()).value();
  service.prepare_branch({"w", "note", "9"}).value();
  rig.initiator.commit("w").value();
  CHECK(rig.outcome("w") == "committed");
  CHECK(rig.test.notes() == numbers(1, 9));
}

TEST_CASE("the server is told to give up on a transaction whose host has vanished") {
  const TestDatabase test(EACH_SERVER);
  const BrokerProcess broker;
  const auto in_transaction = [&](const DatabaseOptions& options, const std::string& text) {
    const auto db = open_database(test.url, options).value();
    return attach(to(broker), db)
        .transact(db, [&](SqlConnection& sql, Outbox&) { return sql.query(text).number(); })
        .value();
  };
  if (test.dialect == Dialect::postgresql) {
    CHECK(in_transaction({}, "SHOW tcp_keepalives_idle") == 10);
    CHECK(in_transaction({}, "SHOW tcp_user_timeout") == 30'000);
  } else {
    CHECK(in_transaction({}, "SELECT @@wait_timeout") == 45);
    CHECK(in_transaction({.setup = {"SET wait_timeout = 28800"}}, "SELECT @@wait_timeout") == 28800);
    attach(to(broker), test.db).transact(test.db, write_note("paid"), kPatient).value();
    CHECK(test.query("SELECT @@session.wait_timeout >= @@global.wait_timeout").number() == 1);
  }
}

TEST_CASE("connections that have become read-only are replaced") {
  const TestDatabase test(EACH_SERVER);
  const BrokerProcess broker;
  const auto db = open_database(test.url).value();
  auto producer = attach(to(broker), db);
  {
    const std::array stale{db->acquire(Database::Purpose::work), db->acquire(Database::Purpose::work)};
    for (const auto& sql : stale)
      sql->query(test.dialect == Dialect::mysql ? "SET SESSION TRANSACTION READ ONLY"
                                                : "SET default_transaction_read_only = on");
  }
  // In PostgreSQL, the function's statement is the first to write.
  if (test.dialect == Dialect::postgresql)
    CHECK_THROWS_WITH(std::ignore = producer.transact(db, write_note("paid")), Mentions("25006"));
  CHECK(producer.transact(db, write_note("paid"), kPatient).ok());
}

TEST_CASE("a statement fails at most once after a migration has changed the type of a value") {
  const TestDatabase test(Dialect::postgresql);
  test.query("CREATE TABLE accounts (id INTEGER)");
  const auto find = [&](const std::string& id) { test.borrow()->query("SELECT 1 FROM accounts WHERE id = ?", id); };
  find("1");
  const auto [type, id] =
      GENERATE(table<std::string, std::string>({{"text", "2"}, {"text", "two"}, {"bigint", "5000000000"}}));
  test.query("ALTER TABLE accounts ALTER COLUMN id TYPE " + type);
  CHECK_THROWS_AS(find(id), SqlError);
  CHECK_NOTHROW(find(id));
}

// It changes a setting of the whole server, so CTest runs it alone.
TEST_CASE("a commit that PostgreSQL has stopped replicating is no success", "[alone]") {
  const TestDatabase test(Dialect::postgresql);
  const auto admin = test.borrow();
  const auto sql = test.borrow();
  const auto require_replica = [&](const std::string& name) {
    admin->query("ALTER SYSTEM SET synchronous_standby_names = '" + name + "'");
    admin->query("SELECT pg_reload_conf()");
  };
  require_replica("absent");
  // Commits succeed until the server has taken the setting up.
  auto refusal = std::async(std::launch::async, [&] {
    try {
      std::ignore = wait_until([&] { return sql->query("INSERT INTO effects VALUES ('paid')").changed == 0; });
      return std::string();
    } catch (const SqlError& error) {
      return std::string(error.what());
    }
  });
  CHECK(wait_until([&] {
    return !admin->query("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
                .rows.empty();
  }));
  refusal.wait_for(kPatience);
  require_replica("");
  CHECK_THAT(refusal.get(), Mentions("committed locally"));
}

TEST_CASE("a MySQL URL can ask for TLS") {
  const TestDatabase test(Dialect::mysql);
  const auto cipher = [&](const std::string& parameters) {
    const auto db = open_database(test.url + "?" + parameters).value();
    return db->acquire(Database::Purpose::work)->query("SHOW SESSION STATUS LIKE 'Ssl_cipher'").text(0, 1);
  };
  const std::string authority = "ssl-ca=" + test.query("SELECT @@ssl_cert").text();
  CHECK(cipher("ssl-mode=DISABLED").empty());
  CHECK_FALSE(cipher("ssl-mode=required").empty());
  CHECK_FALSE(cipher("ssl-mode=VERIFY_IDENTITY&" + authority).empty());
  CHECK_FALSE(cipher(authority).empty());
  CHECK_THROWS_WITH(cipher("ssl-mode=VERIFY_CA"), Mentions("certificate"));
  CHECK_THROWS_WITH(cipher("ssl-mode=on"), Mentions("REQUIRED"));
  CHECK_THROWS_WITH(cipher("sslmode=require"), Mentions("ssl-mode"));
}

TEST_CASE("a MySQL procedure can return rows, and can fail after it has") {
  const TestDatabase test(Dialect::mysql);
  const auto sql = test.borrow();
  sql->query("CREATE PROCEDURE keep(n VARCHAR(9)) BEGIN SELECT n; SELECT 2; INSERT INTO notes VALUES (n); END");
  CHECK(sql->query("CALL keep(?)", "paid").text() == "paid");
  CHECK_THROWS_WITH(sql->query("CALL keep(?)", "paid"), Mentions("Duplicate"));
  CHECK(sql->query("SELECT COUNT(*) FROM notes").number() == 1);
}

TEST_CASE("a MariaDB that drops prepared transactions is refused for two-phase commit") {
  const WorkflowRig rig(Dialect::mysql);
  const auto old = std::make_shared<WatchedDatabase>(rig.test.db, [](SqlConnection& real,
                                                                     const SqlStatement& statement) {
    return real.run(statement.text == "SELECT VERSION()" ? SqlStatement{"SELECT '10.4.34-MariaDB-log'"} : statement);
  });
  CHECK_THROWS_WITH(rig.serve(Steps().two_phase("note", [](SqlConnection&, const Step&) {}), {}, old),
                    Mentions("10.5.2"));
}

}  // namespace
}  // namespace halfmq::test
