// A transaction written on the driver's own handle. It keeps its database in the current directory.
#include <sqlite3.h>

#include "examples/example.hpp"
#include "halfmq/producer.hpp"
#include "halfmq/sqlite.hpp"

namespace {

void example(const halfmq::ConnectionOptions& connection) {
  const auto db = halfmq::Sqlite::open("visits.db").value();
  auto producer = halfmq::Producer::connect({.connection = connection, .group = "site", .databases = {db}}).value();
  db->acquire(halfmq::Database::Purpose::work)->query("CREATE TABLE IF NOT EXISTS visits (id INTEGER PRIMARY KEY)");

  const auto count_visit = [](halfmq::Sqlite::Connection& sql, halfmq::Outbox& out) {
    if (sqlite3_exec(sql.handle(), "INSERT INTO visits DEFAULT VALUES", nullptr, nullptr, nullptr) != SQLITE_OK) {
      throw std::runtime_error(sqlite3_errmsg(sql.handle()));
    }
    const auto id = sqlite3_last_insert_rowid(sql.handle());
    out.publish({.topic = "visits", .body = std::to_string(id)});
    return id;
  };
  const auto visit = producer.transact(db, count_visit, {.prepare_timeout = std::chrono::seconds(10)});

  std::cout << "visit " << visit.value() << '\n';
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
