// halfmq-reserve: has customers pay just as their orders time out, and audits the stock afterwards.
#include <fmt/format.h>

#include <future>
#include <random>
#include <thread>

#include "cli/flags/flags.hpp"
#include "examples/reserve/reservations.hpp"
#include "halfmq/admin.hpp"
#include "halfmq/open_database.hpp"

namespace reserve {
namespace {

using namespace std::chrono_literals;

struct Arguments {
  halfmq::ConnectionOptions broker;
  std::string database = "reserve.db";
  std::uint32_t orders = 1000;
  std::uint32_t items = 1000;
  std::uint32_t customers = 8;
  std::chrono::milliseconds timeout = 50ms;
};

struct Seen {
  std::atomic<std::int64_t> tried = 0;
  std::atomic<std::int64_t> paid = 0;
  std::atomic<std::int64_t> too_late = 0;
};

void create_tables(halfmq::SqlConnection& sql, std::int64_t items) {
  sql.query("DROP TABLE IF EXISTS reserve_stock");
  sql.query("DROP TABLE IF EXISTS reserve_orders");
  sql.query("CREATE TABLE reserve_stock (free BIGINT NOT NULL, frozen BIGINT NOT NULL)");
  sql.query("CREATE TABLE reserve_orders (id BIGINT PRIMARY KEY, state VARCHAR(10) NOT NULL, version BIGINT NOT NULL)");
  sql.query("INSERT INTO reserve_stock VALUES (?, 0)", items);
}

void shop(Reservations& reservations, const Arguments& args, Seen& seen) {
  std::minstd_rand random(std::random_device{}());
  std::uniform_real_distribution hesitation(0.9, 1.2);
  for (std::int64_t order = 0; (order = ++seen.tried) <= args.orders;) {
    if (!reservations.place(order)) continue;
    std::this_thread::sleep_for(args.timeout * hesitation(random));
    ++(reservations.pay(order) ? seen.paid : seen.too_late);
  }
}

void report(halfmq::SqlConnection& sql, const Arguments& args, const Seen& seen, const Meter& meter) {
  const auto in_state = [&](const char* state) {
    return sql.query("SELECT COUNT(*) FROM reserve_orders WHERE state = ? AND version = 1", state).number();
  };
  const auto stock = sql.query("SELECT free, frozen FROM reserve_stock");
  const std::chrono::duration<double, std::milli> waited = Clock::duration(meter.lock_wait);
  fmt::print("{} paid, {} released, {} sold out; {} items free, {} frozen\n", in_state("paid"), in_state("released"),
             args.orders - seen.paid - seen.too_late, stock.number(0, 0), stock.number(0, 1));
  fmt::print("retry rate {:.1f}% of {} version checks; lock wait {:.2f} ms for each BEGIN or UPDATE\n",
             100.0 * static_cast<double>(meter.retries) / static_cast<double>(meter.checks), meter.checks.load(),
             waited.count() / static_cast<double>(meter.locks));
  if (in_state("paid") != seen.paid || in_state("released") != seen.too_late || stock.number(0, 1) != 0 ||
      stock.number(0, 0) != args.items - seen.paid) {
    throw std::runtime_error("the stock and the orders do not match what the customers were told");
  }
}

void drill(const Arguments& args) {
  const auto db = halfmq::open_database(args.database).value();
  const auto sql = db->acquire(halfmq::Database::Purpose::work);
  auto admin = halfmq::Admin::connect(args.broker).value();
  create_tables(*sql, args.items);

  // Its own name keeps the timeouts of an interrupted run away from this one's orders.
  const std::string name = "reserve-" + std::to_string(std::random_device{}());
  {
    Reservations reservations(args.broker, db, name, args.timeout);
    Seen seen;
    std::vector<std::future<void>> customers(args.customers);
    for (auto& customer : customers) customer = std::async(std::launch::async, [&] { shop(reservations, args, seen); });
    for (auto& customer : customers) customer.get();
    // The timeouts of the paid orders still arrive, and must change nothing.
    while (admin.topic(name)->pending > 0 || admin.group(name)->subscriptions.at(0).backlog > 0)
      std::this_thread::sleep_for(10ms);
    report(*sql, args, seen, reservations.meter());
  }
  admin.delete_group(name).value();
  admin.delete_topic(name).value();
  sql->query("DELETE FROM halfmq_dedup WHERE consumer_group = ?", name);
}

}  // namespace
}  // namespace reserve

int main(int argc, char** argv) {
  namespace flags = halfmq::flags;
  reserve::Arguments args;
  return flags::run(
      "halfmq-reserve", "Races payments against timeouts. It replaces the tables reserve_*.", argc, argv,
      [&](CLI::App& app) {
        flags::from_environment(app.add_option("--server", args.broker.server, "The broker")->capture_default_str());
        app.add_option("--database", args.database, "A SQLite file, or a postgresql:// or mysql:// URL")
            ->capture_default_str();
        flags::add_count(app, "--orders", args.orders, "How many orders to try");
        flags::add_count(app, "--items", args.items, "How many items there are");
        flags::add_count(app, "--customers", args.customers, "How many order at once");
        flags::add_duration(app, "--timeout", args.timeout, "How long an order waits for its payment");
        app.callback([&args] { reserve::drill(args); });
      });
}
