#include <array>
#include <future>

#include "client/connection/channel.hpp"
#include "client/sql/local_transaction.hpp"
#include "halfmq/testing.hpp"

namespace halfmq::testing {
namespace {

using namespace std::chrono_literals;
using client::LocalTransaction;
using Purpose = Database::Purpose;

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(fault);
}

// The SqlError that the statement throws, if it throws one.
std::optional<SqlError> error_of(SqlConnection& sql, const SqlStatement& statement) {
  try {
    sql.run(statement);
    return std::nullopt;
  } catch (const SqlError& error) {
    return error;
  }
}

SqlStatement bump(std::int64_t row) { return {"UPDATE halfmq_conformance SET n = n + 1 WHERE id = ?", {row}}; }
SqlStatement read(const std::string& column) {
  return {"SELECT " + column + " FROM halfmq_conformance WHERE id = ?", {1}};
}
SqlResult once(Database& database, const SqlStatement& statement) {
  return database.acquire(Purpose::work)->run(statement);
}

std::optional<std::string> round_trip(Database& database, const std::string& column, const SqlValue& value) {
  once(database, {"UPDATE halfmq_conformance SET " + column + " = ? WHERE id = 1", {value}});
  return once(database, read(column)).get<std::optional<std::string>>();
}

void numbers_and_text(Database& database) {
  require(round_trip(database, "n", INT64_MIN) == std::to_string(INT64_MIN), "a 64-bit integer came back changed");
  for (const std::string text : {"it's \\' a ? $1 -- \xf0\x9f\x92\xb6 ", ""})
    require(round_trip(database, "t", text) == text, "text came back changed, or as NULL");
  require(!once(database, read("NULL")).rows.at(0).at(0), "NULL must be an empty optional");
}

void bytes(Database& database) {
  for (const std::string& data :
       {std::string("\0\\x'\xff", 5), std::string("\\x41"), std::string(), std::string(100'000, '\x80')})
    require(round_trip(database, "b", Bytes{data}) == data,
            "bytes came back changed; bind them as binary, and decode them in results");
}

void placeholders(Database& database) {
  const SqlResult found =
      once(database, {"SELECT '?' /* ? */ FROM halfmq_conformance WHERE id = ? AND -- ?\n id < ?", {1, 2}});
  require(found.text() == "?", "a ? inside a quotation was replaced");
}

void column_names(Database& database) {
  require(once(database, read("id, n AS total")).columns == std::vector<std::string>{"id", "total"},
          "SqlResult::columns must hold them, for get() by name");
}

// The SDKs recognise a repeat by these results.
void repeats(Database& database) {
  require(once(database, bump(2)).changed == 1 && once(database, bump(3)).changed == 0,
          "SqlResult::changed must count the rows");
  const Dialect dialect = database.dialect();
  const SqlStatement barrier{
      std::string("INSERT INTO halfmq_conformance (id, n) VALUES (?, 0) ") +
          (dialect == Dialect::mysql ? "ON DUPLICATE KEY UPDATE n = n + 1"
                                     : "ON CONFLICT (id) DO UPDATE SET n = halfmq_conformance.n + 1 RETURNING n"),
      {3}};
  require(!client::sql::was_repeat(dialect, once(database, barrier)), "a new row was taken for a repeat");
  require(client::sql::was_repeat(dialect, once(database, barrier)), "a repeat was taken for a new row");
}

void errors(Database& database) {
  const auto error =
      error_of(*database.acquire(Purpose::work), {"INSERT INTO halfmq_conformance (id) VALUES (?)", {1}});
  require(error.has_value(), "a duplicate key must throw SqlError");
  require(error && error->sqlstate().starts_with("23"), "SqlError must have the SQLSTATE");
}

void transactions(Database& database) {
  for (const std::int64_t commits : {0, 1}) {
    LocalTransaction transaction(database, Purpose::work);
    transaction.begin(Isolation::read_committed, {bump(1), client::sql::savepoint(), bump(1)});
    transaction.connection().run(client::sql::roll_back_to_savepoint());
    require(transaction.connection().run(read("n")).number() == 1,
            "run_all() must run every statement, in one session");
    require(database.acquire(Purpose::background)->run(read("n")).number() == 0,
            "another connection saw uncommitted work");
    commits != 0 ? transaction.commit() : transaction.roll_back();
    require(database.acquire(Purpose::background)->run(read("n")).number() == commits,
            "a COMMIT or a ROLLBACK had no effect");
  }
}

void durability(Database& database) {
  constexpr std::array kIsDurable{
      "SELECT synchronous >= 2 FROM pragma_synchronous",
      "SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'",
      "SELECT @@innodb_flush_log_at_trx_commit IN (1, 3)"};
  for (const Purpose purpose : {Purpose::work, Purpose::background}) {
    LocalTransaction transaction(database, purpose);
    const SqlStatement question{kIsDurable.at(static_cast<std::size_t>(database.dialect()))};
    require(transaction.begin(Isolation::read_committed, {question}).get<bool>(),
            "a commit is confirmed before it is on disk");
  }
}

void background_locks(Database& database) {
  std::future<void> waiter;  // It is destroyed last, once the lock has been freed.
  LocalTransaction holder(database, Purpose::work);
  holder.begin(Isolation::read_committed, {bump(1)});
  waiter = std::async(std::launch::async, [&] {
    LocalTransaction(database, Purpose::background).begin(Isolation::read_committed, {bump(1)});
  });
  require(waiter.wait_for(10s) == std::future_status::ready,
          "a background connection must give up on a lock after a second");
  try {
    waiter.get();
  } catch (const SqlError&) {
    return;
  }
  require(false, "two transactions changed one row at once");
}

void deadlocks(Database& database) {
  if (database.dialect() == Dialect::sqlite) return;  // It has one writer at a time.
  std::array sides{std::make_unique<LocalTransaction>(database, Purpose::work),
                   std::make_unique<LocalTransaction>(database, Purpose::work)};
  const auto cross = [](LocalTransaction* side, std::int64_t row) {
    const bool is_victim = error_of(side->connection(), bump(row)) && side->met_conflict();
    side->roll_back();
    return is_victim;
  };
  sides[0]->begin(Isolation::read_committed, {bump(1)});
  sides[1]->begin(Isolation::read_committed, {bump(2)});
  auto other = std::async(std::launch::async, cross, sides[0].get(), 2);
  const bool is_victim = cross(sides[1].get(), 1);
  require(other.get() != is_victim, "met_conflict() must be true for the victim, and only for it");
  sides[0]->begin(Isolation::read_committed, {bump(1)});
  require(!sides[0]->met_conflict(), "met_conflict() must be false again after guard(true)");
}

void discarding(Database& database) {
  database.acquire(Purpose::work)->discard();
  require(!database.acquire(Purpose::work)->discarded(), "a discarded connection was lent again");
}

void lost_sessions(Database& database) {
  if (database.dialect() == Dialect::sqlite) return;  // It has no server.
  LocalTransaction transaction(database, Purpose::work);
  transaction.begin(Isolation::read_committed, {bump(1)});
  const bool is_mysql = database.dialect() == Dialect::mysql;
  error_of(transaction.connection(),
           {is_mysql ? "KILL CONNECTION_ID()" : "SELECT pg_terminate_backend(pg_backend_pid())"});
  require(error_of(transaction.connection(), bump(1)) && error_of(transaction.connection(), bump(1)),
          "a connection must not reconnect by itself");
  transaction.roll_back();
  require(once(database, read("n")).number() == 0, "the work of a lost session was committed");
}

void make_table(Database& database) {
  constexpr std::array kTypes{"TEXT, b BLOB)", "TEXT, b bytea)",
                              "TEXT, b MEDIUMBLOB) ENGINE = InnoDB CHARACTER SET utf8mb4"};
  once(database, {"DROP TABLE IF EXISTS halfmq_conformance"});
  once(database, {std::string("CREATE TABLE halfmq_conformance (id BIGINT PRIMARY KEY, n BIGINT, t ") +
                  kTypes.at(static_cast<std::size_t>(database.dialect()))});
  once(database, {"INSERT INTO halfmq_conformance (id, n) VALUES (1, 0), (2, 0)"});
}

}  // namespace

std::vector<std::string> check_adapter(Database& database) {
  using Check = std::pair<const char*, void (*)(Database&)>;
  const std::vector<Check> checks{{"numbers and text", numbers_and_text},
                                  {"bytes", bytes},
                                  {"placeholders", placeholders},
                                  {"column names", column_names},
                                  {"repeats", repeats},
                                  {"errors", errors},
                                  {"transactions", transactions},
                                  {"durability", durability},
                                  {"locks", background_locks},
                                  {"deadlocks", deadlocks},
                                  {"discarding", discarding},
                                  {"lost sessions", lost_sessions}};
  std::vector<std::string> faults;
  for (const auto& [subject, check] : checks) {
    try {
      make_table(database);
      check(database);
      once(database, {"DROP TABLE halfmq_conformance"});
    } catch (...) {
      faults.push_back(std::string(subject) + ": " + client::describe_current_exception());
    }
  }
  return faults;
}

}  // namespace halfmq::testing
