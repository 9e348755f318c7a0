#include "examples/checkout/shop.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "halfmq/open_database.hpp"

namespace checkout {
namespace {

std::shared_ptr<Sql> connect(const Shop& shop, const std::string& service) {
  return shop.database_of(service)->acquire(halfmq::Database::Purpose::work);
}

// `lacks` is what each id should be short of its first amount.
void check_ledger(Sql& sql, const std::string& table, std::int64_t (*first_amount)(std::int64_t),
                  std::map<std::int64_t, std::int64_t>& lacks, Audit& audit) {
  const auto rows = sql.query("SELECT id, available, frozen FROM " + table);
  for (std::size_t row = 0; row < rows.rows.size(); ++row) {
    const std::int64_t id = rows.number(row, 0);
    const std::int64_t expected = first_amount(id) - lacks[id];
    if (rows.number(row, 1) == expected && rows.number(row, 2) == 0) continue;
    audit.faults.push_back(table + " " + rows.text(row, 0) + " has " + rows.text(row, 1) + " available and " +
                           rows.text(row, 2) + " frozen, not " + std::to_string(expected) + " and 0");
  }
}

}  // namespace

std::shared_ptr<halfmq::Database> Shop::database_of(const std::string& service) const {
  std::string url = databases.empty() ? std::string(directory / "{}.db") : databases;
  boost::replace_last(url, "{}", mode == Mode::local ? "order" : service);
  return DoomedDatabase::around(halfmq::open_database(url).value(), fate);
}

void set_up(const Shop& shop) {
  set_up_orders(*connect(shop, "order"));
  set_up_stock(*connect(shop, "stock"));
  set_up_accounts(*connect(shop, "account"));
}

Audit audit(const Shop& shop) {
  Audit audit;
  std::map<std::int64_t, std::int64_t> sold;
  std::map<std::int64_t, std::int64_t> spent;
  const auto orders =
      connect(shop, "order")->query("SELECT id, customer, item, price, state FROM checkout_orders ORDER BY id");
  for (std::size_t row = 0; row < orders.rows.size(); ++row) {
    const std::string& state = orders.text(row, 4);
    if (state == "cancelled") ++audit.cancelled;
    if (state == "processing") audit.faults.push_back("order " + orders.text(row, 0) + " is processing");
    if (state != "completed") continue;
    audit.completed.push_back(orders.number(row, 0));
    spent[orders.number(row, 1)] += orders.number(row, 3);
    ++sold[orders.number(row, 2)];
  }
  check_ledger(*connect(shop, "stock"), "checkout_stock", [](std::int64_t) { return kPlenty; }, sold, audit);
  check_ledger(*connect(shop, "account"), "checkout_accounts", first_balance_of, spent, audit);
  return audit;
}

}  // namespace checkout
