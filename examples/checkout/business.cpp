#include "examples/checkout/business.hpp"

#include <sstream>

#include "halfmq/steps.hpp"

namespace checkout {
namespace {

// Stock and money are kept alike: so much is available, and so much is frozen.
struct Ledger {
  std::string table;
  const char* shortage;

  void set_up(Sql& sql, std::int64_t rows, std::int64_t (*first_amount)(std::int64_t)) const {
    sql.query("DROP TABLE IF EXISTS " + table);
    sql.query("CREATE TABLE " + table + " (id BIGINT PRIMARY KEY, available BIGINT NOT NULL, frozen BIGINT NOT NULL)");
    sql.query("BEGIN");
    for (std::int64_t id = 0; id < rows; ++id)
      sql.query("INSERT INTO " + table + " VALUES (?, ?, 0)", id, first_amount(id));
    sql.query("COMMIT");
  }

  void add(Sql& sql, std::int64_t id, std::int64_t available, std::int64_t frozen) const {
    const auto result = sql.query(
        "UPDATE " + table + " SET available = available + ?, frozen = frozen + ? WHERE id = ? AND available >= ?",
        available, frozen, id, -available);
    if (result.changed == 0) throw halfmq::Refuse(shortage);
  }
};

Ledger stock() { return {"checkout_stock", "the item is sold out"}; }
Ledger accounts() { return {"checkout_accounts", "the balance is short"}; }

void set_state(Sql& sql, const Order& order, const std::string& state) {
  sql.query("UPDATE checkout_orders SET state = ? WHERE id = ?", state, order.id);
}

}  // namespace

Order Order::numbered(std::int64_t id, bool hot) {
  return {id, id % kCustomers, hot ? 0 : id * 7 % kItems, 1 + id % 97};
}

Order Order::parse(const std::string& text) {
  Order order;
  if (!(std::istringstream(text) >> order.id >> order.customer >> order.item >> order.price))
    throw halfmq::Refuse("that is not an order");
  return order;
}

std::string Order::text() const {
  return std::to_string(id) + " " + std::to_string(customer) + " " + std::to_string(item) + " " + std::to_string(price);
}

void set_up_orders(Sql& sql) {
  sql.query("DROP TABLE IF EXISTS checkout_orders");
  sql.query(
      "CREATE TABLE checkout_orders (id BIGINT PRIMARY KEY, customer BIGINT, item BIGINT, price BIGINT, "
      "state VARCHAR(10))");
}

void set_up_stock(Sql& sql) {
  stock().set_up(sql, kItems, [](std::int64_t) { return kPlenty; });
}

void set_up_accounts(Sql& sql) { accounts().set_up(sql, kCustomers, first_balance_of); }

void create(Sql& sql, const Order& order) {
  sql.query("INSERT INTO checkout_orders VALUES (?, ?, ?, ?, 'processing')", order.id, order.customer, order.item,
            order.price);
}
void reopen(Sql& sql, const Order& order) { set_state(sql, order, "processing"); }
void complete(Sql& sql, const Order& order) { set_state(sql, order, "completed"); }
void cancel(Sql& sql, const Order& order) { set_state(sql, order, "cancelled"); }

void take_stock(Sql& sql, const Order& order) { stock().add(sql, order.item, -1, 0); }
void restore_stock(Sql& sql, const Order& order) { stock().add(sql, order.item, 1, 0); }
void freeze_stock(Sql& sql, const Order& order) { stock().add(sql, order.item, -1, 1); }
void deduct_frozen_stock(Sql& sql, const Order& order) { stock().add(sql, order.item, 0, -1); }
void unfreeze_stock(Sql& sql, const Order& order) { stock().add(sql, order.item, 1, -1); }

void debit(Sql& sql, const Order& order) { accounts().add(sql, order.customer, -order.price, 0); }
void refund(Sql& sql, const Order& order) { accounts().add(sql, order.customer, order.price, 0); }
void freeze_money(Sql& sql, const Order& order) { accounts().add(sql, order.customer, -order.price, order.price); }
void deduct_frozen_money(Sql& sql, const Order& order) { accounts().add(sql, order.customer, 0, -order.price); }
void unfreeze_money(Sql& sql, const Order& order) { accounts().add(sql, order.customer, order.price, -order.price); }

}  // namespace checkout
