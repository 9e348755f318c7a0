// Values, results and errors of SqlConnection::query. It keeps its database in the current directory.
#include "examples/example.hpp"
#include "halfmq/sqlite.hpp"

namespace {

void example(const halfmq::ConnectionOptions& /*connection*/) {
  const auto db = halfmq::Sqlite::open("coupons.db").value();
  const auto borrowed = db->acquire(halfmq::Database::Purpose::work);
  halfmq::SqlConnection& sql = *borrowed;
  sql.query("CREATE TABLE coupons (code TEXT PRIMARY KEY, rate REAL, is_open BOOL, owner TEXT, ends_at TIMESTAMP)");
  const std::string_view code = "SPRING";
  const std::optional<std::string> owner;
  const auto ends_at = std::chrono::system_clock::now() + std::chrono::days(7);

  sql.query("INSERT INTO coupons VALUES (?, ?, ?, ?, ?)", code, 0.15, true, owner, ends_at);
  const auto coupon = sql.query("SELECT rate, owner FROM coupons WHERE code = ?", code);
  std::cout << coupon.get<double>("rate") << " off for "
            << coupon.get<std::optional<std::string>>("owner").value_or("everyone") << '\n';
  try {
    sql.query("INSERT INTO coupons (code) VALUES (?)", code);
  } catch (const halfmq::SqlError& error) {
    if (error.sqlstate().starts_with("23")) std::cout << "that code is taken\n";
  }
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
