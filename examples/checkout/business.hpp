// A shop's rules and tables, which know nothing of how they are coordinated. A function that refuses has changed
// nothing.
#pragma once

#include <cstdint>
#include <string>

#include "halfmq/database.hpp"

namespace checkout {

using Sql = halfmq::SqlConnection;

inline constexpr std::int64_t kItems = 1000;
inline constexpr std::int64_t kCustomers = 1000;
inline constexpr std::int64_t kPlenty = 1'000'000'000;

// Every tenth customer has no money.
[[nodiscard]] constexpr std::int64_t first_balance_of(std::int64_t customer) {
  return customer % 10 == 0 ? 0 : kPlenty;
}

// For one of an item.
struct Order {
  std::int64_t id = 0;
  std::int64_t customer = 0;
  std::int64_t item = 0;
  std::int64_t price = 0;

  // Makes one up. All hot orders are for the same item.
  [[nodiscard]] static Order numbered(std::int64_t id, bool hot);
  [[nodiscard]] static Order parse(const std::string& text);
  [[nodiscard]] std::string text() const;
};

// Each makes its table anew.
void set_up_orders(Sql& sql);
void set_up_stock(Sql& sql);
void set_up_accounts(Sql& sql);

void create(Sql& sql, const Order& order);  // As "processing".
void reopen(Sql& sql, const Order& order);
void complete(Sql& sql, const Order& order);
void cancel(Sql& sql, const Order& order);

void take_stock(Sql& sql, const Order& order);
void restore_stock(Sql& sql, const Order& order);
void freeze_stock(Sql& sql, const Order& order);
void deduct_frozen_stock(Sql& sql, const Order& order);
void unfreeze_stock(Sql& sql, const Order& order);

void debit(Sql& sql, const Order& order);
void refund(Sql& sql, const Order& order);
void freeze_money(Sql& sql, const Order& order);
void deduct_frozen_money(Sql& sql, const Order& order);
void unfreeze_money(Sql& sql, const Order& order);

}  // namespace checkout
