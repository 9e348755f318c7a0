#include <iostream>
#include <thread>

#include "examples/shop/shop.hpp"

namespace shop {
namespace {

auto place_order(halfmq::Producer& producer, const Db& db, std::int64_t order) {
  const std::string request_id = "order-" + std::to_string(order);
  const std::string request_body = "one widget";
  // The row and the message both happen, or neither does. Calling again with the same id changes nothing,
  // and with another fingerprint it is a conflict.
  return producer.transact(db, {.id = request_id, .fingerprint = request_body}, [&](auto& sql, halfmq::Outbox& out) {
    sql.query("INSERT INTO shop_orders (id, status) VALUES (?, 'placed')", order);
    out.publish({.topic = "orders", .body = std::to_string(order)});
  });
}

}  // namespace

halfmq::Consumer serve_orders(const halfmq::ConnectionOptions& broker, const Db& db) {
  borrow(db)->query(
      "CREATE TABLE IF NOT EXISTS shop_orders (id BIGINT PRIMARY KEY, status VARCHAR(16), answers BIGINT DEFAULT 0)");
  const auto settle = [](auto& sql, const halfmq::ReceivedMessage& result, halfmq::Outbox&) {
    sql.query("UPDATE shop_orders SET status = ?, answers = answers + 1 WHERE id = ?", result.tag,
              std::stol(result.body));
  };
  const halfmq::ConsumerOptions options{.connection = broker, .group = "shop-orders", .topics = {"order-results"}};
  return halfmq::Consumer::subscribe(options, db, settle, {.batch = 16}).value();
}

void place_orders(const halfmq::ConnectionOptions& broker, const Db& db, std::int64_t first, std::int64_t last,
                  std::chrono::milliseconds pause) {
  auto producer = halfmq::Producer::connect({.connection = broker, .group = "shop-orders", .databases = {db}}).value();
  // As a customer would who got no answer, it asks again for the last order, which may well exist.
  const auto newest = borrow(db)->query("SELECT COALESCE(MAX(id), 0) FROM shop_orders").number();
  for (auto order = std::max(first, newest); order <= last;) {
    if (const auto placed = place_order(producer, db, order)) {
      ++order;
    } else {
      std::cerr << "order " << order << " will be tried again: " << placed.error().message << '\n';
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace shop
