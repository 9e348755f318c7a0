// Usage: outside HOST:PORT NAME. Runs a transaction, and prints what arrives.
#include <halfmq/initiator.hpp>
#include <halfmq/producer.hpp>
#include <halfmq/receiver.hpp>
#include <halfmq/sqlite.hpp>
#include <iostream>

int main(int /*argc*/, char** argv) try {
  const halfmq::ConnectionOptions connection{.server = argv[1]};
  const std::string name = argv[2];
  const auto db = halfmq::Sqlite::open(name + ".db").value();
  auto producer = halfmq::Producer::connect({.connection = connection, .group = name, .databases = {db}}).value();
  const auto place_order = [&](halfmq::SqlConnection& sql, halfmq::Outbox& out) {
    sql.query("CREATE TABLE orders (id INTEGER)");
    out.publish({.topic = name, .body = "delivered"});
  };
  producer.transact(db, place_order, {.prepare_timeout = std::chrono::minutes(1)}).value();
  halfmq::Initiator::connect(connection)->begin_tcc(name).value();

  auto receiver = halfmq::Receiver::subscribe({.connection = connection, .group = name, .topics = {name}}).value();
  std::cout << receiver.receive(std::chrono::minutes(1))->message().body << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
