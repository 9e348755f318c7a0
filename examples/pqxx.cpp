// Publishing in the application's own libpqxx transaction. DATABASE_URL names the PostgreSQL database.
#include <cstdlib>
#include <pqxx/pqxx>

#include "examples/example.hpp"
#include "halfmq/postgresql.hpp"
#include "halfmq/producer.hpp"

namespace {

void example(const halfmq::ConnectionOptions& connection) {
  const char* url = std::getenv("DATABASE_URL");
  if (url == nullptr) throw std::runtime_error("set DATABASE_URL to a PostgreSQL database");
  const auto db = halfmq::PostgreSql::open(url).value();
  auto producer = halfmq::Producer::connect({.connection = connection, .group = "shop", .databases = {db}}).value();
  pqxx::connection own(url);

  for (const std::string note : {"dropped", "kept"}) {
    pqxx::work work(own);
    work.exec("INSERT INTO notes VALUES (" + work.quote(note) + ")");
    const auto run = [&](const std::string& statement) { return work.exec(statement).affected_rows(); };
    producer.publish_in(db, run, {{.topic = "notes", .body = note}}).value();
    if (note == "kept") work.commit();  // Otherwise it rolls back, and the message is never delivered.
  }
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
