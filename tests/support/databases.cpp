#include "tests/support/databases.hpp"

#include <libpq-fe.h>
#include <mysql.h>
#include <sqlite3.h>

#include <cstdlib>
#include <random>
#include <set>

#include "halfmq/mysql.hpp"
#include "halfmq/postgresql.hpp"
#include "halfmq/sqlite.hpp"

namespace halfmq::test {
namespace {

const std::map<std::string, std::set<std::size_t>> kBinaryColumns{{"notes", {}},         {"effects", {}},
                                                                  {"halfmq_broker", {}}, {"halfmq_identity", {}},
                                                                  {"halfmq_marker", {}}, {"halfmq_request", {1, 2}},
                                                                  {"halfmq_dedup", {1}}, {"halfmq_step", {0, 1, 3}}};

std::string server_url(Dialect dialect) {
  const char* url = std::getenv(dialect == Dialect::postgresql ? "TEST_POSTGRESQL" : "TEST_MYSQL");
  if (url == nullptr)
    throw std::runtime_error("this test needs database servers: run it through scripts/with-databases");
  return url;
}

void on_server(const std::string& url, const std::string& text) {
  open_database(url).value()->acquire(Database::Purpose::work)->query(text);
}

class WatchedConnection final : public SqlConnection {
 public:
  WatchedConnection(std::shared_ptr<SqlConnection> real, WatchedDatabase::Watch watch)
      : real_(std::move(real)), watch_(std::move(watch)) {}
  ~WatchedConnection() override {
    if (discarded()) real_->discard();
  }

  SqlResult run(const SqlStatement& statement) override {
    return is_watched_ ? watch_(*real_, statement) : real_->run(statement);
  }
  std::vector<SqlResult> run_all(std::span<const SqlStatement> statements) override {
    for (const SqlStatement& statement : statements)
      is_watched_ = is_watched_ && !statement.text.starts_with("UPDATE halfmq_broker");
    return SqlConnection::run_all(statements);
  }
  bool met_conflict() override { return real_->met_conflict(); }
  void guard(bool on) override { real_->guard(on); }

 private:
  std::shared_ptr<SqlConnection> real_;
  WatchedDatabase::Watch watch_;
  bool is_watched_ = true;
};

}  // namespace

TestDatabase::TestDatabase(Dialect kind) : dialect(kind), name_("test_" + std::to_string(std::random_device()())) {
  if (dialect == Dialect::sqlite) {
    url = directory_ / "test.db";
  } else {
    server_url_ = server_url(dialect);
    on_server(server_url_, "CREATE DATABASE " + name_ + (dialect == Dialect::mysql ? " CHARACTER SET utf8mb4" : ""));
    url = server_url_.substr(0, server_url_.rfind('/') + 1) + name_;
  }
  db = open_database(url).value();
  query("CREATE TABLE notes (note VARCHAR(100) PRIMARY KEY)");
  query("CREATE TABLE effects (note VARCHAR(100))");
}

TestDatabase::~TestDatabase() {
  db.reset();
  if (dialect != Dialect::sqlite) {
    CHECK_NOTHROW(
        on_server(server_url_, "DROP DATABASE " + name_ + (dialect == Dialect::postgresql ? " WITH (FORCE)" : "")));
  }
}

std::string TestDatabase::address() const {
  return url.substr(url.rfind('@') + 1, url.rfind('/') - url.rfind('@') - 1);
}

std::string TestDatabase::url_through(const std::string& proxy) const {
  return url.substr(0, url.rfind('@') + 1) + proxy + "/" + name_;
}

Strings TestDatabase::notes(const std::string& table) const {
  const SqlResult result = query("SELECT note FROM " + table);
  Strings found;
  for (std::size_t row = 0; row < result.rows.size(); ++row) found.push_back(result.text(row));
  return sorted(found);
}

TestDatabase::Dump TestDatabase::dump() const {
  Dump dump;
  for (const auto& [table, binary] : kBinaryColumns) dump[table] = query("SELECT * FROM " + table);
  return dump;
}

void TestDatabase::load(const Dump& dump) const {
  for (const std::string& statement : schema_of(dialect)) query(statement);
  for (const auto& [table, contents] : dump) {
    query("DELETE FROM " + table);
    for (const auto& row : contents.rows) {
      std::string insert = "INSERT INTO " + table + " VALUES (";
      std::vector<SqlArgument> values;
      for (const auto& cell : row) {
        insert += values.empty() ? "?" : ", ?";
        const bool is_binary = cell && kBinaryColumns.at(table).contains(values.size());
        values.push_back(is_binary ? SqlArgument(Bytes{*cell}) : SqlArgument(cell));
      }
      borrow()->query_with(insert + ")", values);
    }
  }
}

bool run_on_handle(Dialect dialect, SqlConnection& connection, const std::string& text) {
  if (dialect == Dialect::sqlite) {
    return sqlite3_exec(dynamic_cast<Sqlite::Connection&>(connection).handle(), text.c_str(), nullptr, nullptr,
                        nullptr) == SQLITE_OK;
  }
  if (dialect == Dialect::mysql) {
    // The harder case: closing a prepared statement clears the error on the handle.
    MYSQL_STMT* statement = mysql_stmt_init(dynamic_cast<MySql::Connection&>(connection).handle());
    const bool succeeded =
        mysql_stmt_prepare(statement, text.data(), text.size()) == 0 && mysql_stmt_execute(statement) == 0;
    mysql_stmt_close(statement);
    return succeeded;
  }
  PGresult* result = PQexec(dynamic_cast<PostgreSql::Connection&>(connection).handle(), text.c_str());
  const bool succeeded = PQresultStatus(result) == PGRES_COMMAND_OK;
  PQclear(result);
  return succeeded;
}

std::shared_ptr<SqlConnection> WatchedDatabase::acquire(Purpose purpose) {
  return std::make_shared<WatchedConnection>(real_->acquire(purpose), watch_);
}

Producer attach(const ConnectionOptions& connection, const std::shared_ptr<Database>& database,
                const Retention& retention) {
  return Producer::connect({.connection = connection, .group = "shop", .databases = {database}, .retention = retention})
      .value();
}

Strings settled(const BrokerProcess& broker, const std::string& topic) {
  auto admin = admin_of(broker);
  REQUIRE(wait_until([&] { return admin.open_transactions()->empty(); }));
  return visible(broker, topic);
}

}  // namespace halfmq::test
