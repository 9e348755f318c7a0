#include <future>

#include <atomic>
#include "client/adapters/mysql_url.hpp"
#include "tests/support/databases.hpp"

namespace halfmq::test {
namespace {

template <class Connection>
constexpr bool kTakesLong = requires(Connection& sql, long number) { sql.query("?, ?", 0, number); };
template <class Connection>
constexpr bool kTakesNullMacro = requires(Connection& sql) { sql.query("?", NULL); };  // NOLINT(modernize-use-nullptr)

TEST_CASE("values stay values, whatever they hold") {
  const TestDatabase test(EACH_DIALECT);
  const auto sql = test.borrow();
  sql->query(std::string("CREATE TABLE kinds (n BIGINT, t VARCHAR(100), b ") +
             (test.dialect == Dialect::postgresql ? "bytea)" : "BLOB)"));
  const std::string text = "it's \\' a ? $1 -- 付款";
  const std::string bytes("\0\\x'\xff", 5);
  CHECK(sql->query("INSERT INTO kinds /* why? */ VALUES (?, ?, ?), (?, 'what?', NULL) -- really?", INT64_MIN, text,
                   Bytes{bytes}, 0)
            .changed == 2);

  const SqlResult found = sql->query("SELECT n, t, b FROM kinds WHERE t = ? OR n = 0 ORDER BY n", text);
  CHECK(found.number(0, 0) == INT64_MIN);
  CHECK(found.text(0, 1) == text);
  CHECK(found.text(0, 2) == bytes);
  CHECK(found.text(1, 1) == "what?");
  CHECK_THROWS_WITH(found.text(1, 2), Mentions("NULL"));
  CHECK_THROWS_WITH(found.number(0, 1), Mentions("whole number"));
  CHECK(sql->query("UPDATE kinds SET n = 1 WHERE n = ?", 7).changed == 0);
  CHECK_THROWS_WITH(sql->query("SELECT n FROM kinds WHERE n = ?", 1, 2), Mentions("one ? for each value"));
  CHECK_THROWS_AS(sql->query("DELETE FROM kinds; DELETE FROM kinds"), SqlError);
  CHECK(test.count("kinds") == 2);
}

TEST_CASE("a missing value is NULL, and a character is text") {
  const TestDatabase test(EACH_DIALECT);
  const auto sql = test.borrow();
  const char* const none = nullptr;
  sql->query("INSERT INTO effects VALUES (?), (?), (?), (?), (?), (?)", nullptr, 'D', std::nullopt,
             std::optional<long>(), std::optional<std::string>("E"), none);
  CHECK(sql->query("SELECT COUNT(*) FROM effects WHERE note IS NULL").number() == 4);
  CHECK(sql->query("SELECT MIN(note), MAX(note) FROM effects").rows.at(0) ==
        std::vector<std::optional<std::string>>{"D", "E"});
  STATIC_REQUIRE(kTakesLong<SqlConnection>);
  STATIC_REQUIRE_FALSE(kTakesNullMacro<SqlConnection>);
}

TEST_CASE("the connections that we open commit durably, whatever the database's defaults") {
  const TestDatabase test(EACH_DIALECT);
  const auto fresh = [&](const std::string& text) {
    return open_database(test.url).value()->acquire(Database::Purpose::work)->query(text);
  };
  if (test.dialect == Dialect::sqlite) {
    CHECK(fresh("PRAGMA synchronous").number() == 2);
    CHECK(fresh("PRAGMA journal_mode").text() == "wal");
  } else if (test.dialect == Dialect::postgresql) {
    test.query("ALTER DATABASE " + test.query("SELECT current_database()").text() + " SET synchronous_commit = off");
    CHECK(fresh("SHOW synchronous_commit").text() == "on");
  } else {
    CHECK(fresh("SELECT @@innodb_flush_log_at_trx_commit").number() == 1);
  }
}

// It changes a setting of the whole server, so CTest runs it alone.
TEST_CASE("a server that confirms commits before they are on disk is refused", "[alone]") {
  const std::string setting = GENERATE("fsync", "innodb_flush_log_at_trx_commit", "sync_binlog");
  const TestDatabase test(setting == "fsync" ? Dialect::postgresql : Dialect::mysql);
  const auto set_durable = [sql = test.borrow(), &test, &setting](bool durable) {
    if (test.dialect == Dialect::mysql) {
      sql->query("SET GLOBAL " + setting + (durable ? " = 1" : " = 2"));
    } else {
      sql->query(durable ? "ALTER SYSTEM RESET fsync" : "ALTER SYSTEM SET fsync = off");
      sql->query("SELECT pg_reload_conf()");
    }
    return wait_until([&] { return open_database(test.url).ok() == durable; });
  };
  CHECK(set_durable(false));
  const auto refused = open_database(test.url);
  CHECK(open_database(test.url, {.require_durable_server = false}).ok());
  CHECK(set_durable(true));
  CHECK_THAT(refused.error().message, Mentions("not durable"));
}

TEST_CASE("a statement fails at most once after a migration has changed what it returns") {
  const TestDatabase test(EACH_DIALECT);
  const auto select = [&] { return test.borrow()->query("SELECT * FROM notes WHERE note = ?", "paid"); };
  test.query("INSERT INTO notes VALUES ('paid')");
  select();
  test.query("ALTER TABLE notes ADD COLUMN amount INTEGER");
  if (test.dialect == Dialect::postgresql) CHECK_THROWS_AS(select(), SqlError);
  CHECK(select().rows.at(0).size() == 2);
}

TEST_CASE("an adapter that throws something other than an exception as it connects counts as unavailable") {
  struct Failing final : Database {
    [[nodiscard]] Dialect dialect() const override { return real->dialect(); }
    [[nodiscard]] std::shared_ptr<SqlConnection> acquire(Purpose purpose) override {
      struct DriverFault {};
      if (fails && purpose == Purpose::work) throw DriverFault();
      return real->acquire(purpose);
    }
    std::shared_ptr<Database> real;
    std::atomic<bool> fails = false;
  };
  const TestDatabase test(Dialect::sqlite);
  const BrokerProcess broker;
  const auto db = std::make_shared<Failing>();
  db->real = test.db;
  auto producer = attach(to(broker), db);
  db->fails = true;
  CHECK(producer.transact(db, write_note("paid")).error().code == ErrorCode::unavailable);
}

TEST_CASE("setup statements run on every connection") {
  const TestDatabase test(EACH_DIALECT);
  const auto db = open_database(test.url, {.setup = {"CREATE TEMPORARY TABLE own (n INTEGER)"}}).value();
  const auto first = db->acquire(Database::Purpose::work);
  CHECK(db->acquire(Database::Purpose::work)->query("SELECT COUNT(*) FROM own").number() == 0);
}

TEST_CASE("processes that first use a database at the same moment agree on its identity") {
  const TestDatabase test(EACH_DIALECT);
  const BrokerProcess broker;
  std::vector<std::future<Producer>> starting(6);
  for (auto& start : starting)
    start = std::async(std::launch::async, [&] { return attach(to(broker), open_database(test.url).value()); });
  for (auto& start : starting) CHECK_NOTHROW(start.get());
  CHECK(test.count("halfmq_identity") == 1);
}

TEST_CASE("tables made from the printed schema are used as they are") {
  const auto [dialect, name] = GENERATE(table<Dialect, std::string>(
      {{Dialect::sqlite, "sqlite"}, {Dialect::postgresql, "postgresql"}, {Dialect::mysql, "mysql"}}));
  const TestDatabase test(dialect);
  std::istringstream printed(run("halfmq", {"schema", name}).output);
  for (std::string statement; std::getline(printed >> std::ws, statement, ';');) test.query(statement);

  const BrokerProcess broker;
  const auto no_ddl =
      std::make_shared<WatchedDatabase>(test.db, [](SqlConnection& real, const SqlStatement& statement) {
        if (statement.text.starts_with("CREATE")) throw SqlError("permission denied");
        return real.run(statement);
      });
  CHECK(attach(to(broker), no_ddl).transact(no_ddl, "r-1", write_note("paid"), kPatient).ok());

  test.query("UPDATE halfmq_identity SET version = 99");
  CHECK_THROWS_WITH(attach(to(broker), test.db), Mentions("version 99"));
}

TEST_CASE("a MySQL URL is percent-decoded, and a broken one is refused") {
  const client::MySqlUrl url("mysql://us%40er:p:%2F+%25@[::1]:3307/sh%c3%b6p?ssl-ca=/a%20b&ssl-mode=REQUIRED");
  CHECK(Strings{url.user, url.password, url.host, url.database} == Strings{"us@er", "p:/+%", "::1", "shöp"});
  CHECK(url.port == 3307);
  CHECK(url.parameters == std::map<std::string, std::string>{{"ssl-ca", "/a b"}, {"ssl-mode", "REQUIRED"}});
  CHECK(client::MySqlUrl("mysql:///shop").host.empty());
  for (const auto* broken : {"mysql://host", "mysql://host/", "mysql://a:b@c@host/shop", "mysql://a:100%@host/shop",
                             "mysql://a:%zz@host/shop", "mysql://a:b#c@host/shop", "mysql://host:port/shop"})
    CHECK_THROWS_WITH(client::MySqlUrl(broken), Mentions("percent-encoded"));
}

TEST_CASE("a database that cannot be opened says why") {
  const TestDatabase test(EACH_SERVER);
  const int port = std::stoi(test.address().substr(test.address().find(':') + 1));
  CHECK_THAT(open_database(test.url + "_absent").error().message, Mentions("_absent"));
  CHECK_THAT(open_database("mysql://127.0.0.1:" + std::to_string(port + 65536) + "/shop").error().message,
             Mentions("percent-encoded"));
  CHECK_THAT(open_database("oracle://127.0.0.1/shop").error().message, Mentions("no adapter for oracle://"));
  CHECK_THAT(open_database(":memory:").error().message, Mentions("must be a file"));
  CHECK_THAT(open_database(TemporaryDirectory() / "absent/shop.db").error().message, Mentions("absent/shop.db"));
}

}  // namespace
}  // namespace halfmq::test
