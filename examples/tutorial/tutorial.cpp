#include <cstdlib>
#include <halfmq/consumer.hpp>
#include <halfmq/producer.hpp>
#include <halfmq/sqlite.hpp>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

// The order service. The row and the message are committed together, or neither is.
void order(const halfmq::ConnectionOptions& connection, const std::string& item) {
  const auto db = halfmq::Sqlite::open("orders.db").value();
  db->acquire(halfmq::Database::Purpose::work)->query("CREATE TABLE IF NOT EXISTS orders (item TEXT)");
  auto producer = halfmq::Producer::connect({.connection = connection, .group = "shop", .databases = {db}}).value();

  const auto place = [&](halfmq::SqlConnection& sql, halfmq::Outbox& out) {
    sql.query("INSERT INTO orders (item) VALUES (?)", item);
    out.publish({.topic = "orders", .body = item, .keys = {item}});
    if (item == "unicorn") throw std::runtime_error("no unicorns in stock");  // Undoes both lines above.
  };
  producer.transact(db, place).value();
  std::cout << "ordered " << item << '\n';
}

// The shipping service. Each message adds one row, however often it is delivered.
void ship(const halfmq::ConnectionOptions& connection) {
  const auto db = halfmq::Sqlite::open("parcels.db").value();
  db->acquire(halfmq::Database::Purpose::work)->query("CREATE TABLE IF NOT EXISTS parcels (item TEXT)");

  const auto pack = [](halfmq::SqlConnection& sql, const halfmq::ReceivedMessage& message, halfmq::Outbox&) {
    sql.query("INSERT INTO parcels (item) VALUES (?)", message.body);
    std::cout << "packing " << message.body << '\n' << std::flush;
  };
  const halfmq::ConsumerOptions options{.connection = connection, .group = "shipping", .topics = {"orders"}};
  const auto consumer = halfmq::Consumer::subscribe(options, db, pack).value();
  std::cin.get();  // The handler runs on its own thread until you press Enter.
}

}  // namespace

int main(int argc, char** argv) try {
  halfmq::ConnectionOptions connection;  // 127.0.0.1:7650 by default.
  if (const char* server = std::getenv("HALFMQ_SERVER")) connection.server = server;

  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() == 2 && args[0] == "order") {
    order(connection, args[1]);
  } else if (args.size() == 1 && args[0] == "ship") {
    ship(connection);
  } else {
    throw std::runtime_error("usage: tutorial order ITEM | tutorial ship");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
