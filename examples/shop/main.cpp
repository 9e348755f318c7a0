// halfmq-shop: the services of scripts/demo. They run until they are killed, which is always safe.
#include <unistd.h>

#include <iostream>

#include "cli/flags/flags.hpp"
#include "examples/doomed_database.hpp"
#include "examples/shop/shop.hpp"
#include "halfmq/open_database.hpp"

namespace shop {
namespace {

namespace flags = halfmq::flags;

struct Arguments {
  halfmq::ConnectionOptions broker;
  std::string orders_db = "orders.db";
  std::string stock_db = "stock.db";
  std::uint32_t first = 1;
  std::uint32_t orders = 0;
  std::uint32_t items = 100;
  std::chrono::milliseconds pause{1};
  DoomedDatabase::Fate fate;

  [[nodiscard]] Db open(const std::string& url) const {
    return DoomedDatabase::around(halfmq::open_database(url).value(), fate);
  }
};

[[noreturn]] void serve() {
  std::cout << "ready\n" << std::flush;
  while (true) ::pause();
}

void define(CLI::App& app, Arguments& args) {
  flags::require_command(*app.fallthrough());
  flags::from_environment(app.add_option("--server", args.broker.server, "The broker")->capture_default_str());
  app.add_option("--orders-db", args.orders_db, "A SQLite file, or a postgresql:// or mysql:// URL")
      ->envname("SHOP_ORDERS_DB")
      ->capture_default_str();
  app.add_option("--stock-db", args.stock_db, "Likewise")->envname("SHOP_STOCK_DB")->capture_default_str();
  flags::add_count(app, "--orders", args.orders, "The number of the last order to place, or to expect");
  flags::add_count(app, "--from", args.first, "The number of the first order to place");
  flags::add_count(app, "--items", args.items, "How many items a new stock has");
  flags::add_duration(app, "--pause", args.pause, "The time between orders");
  app.add_option("--die-before", args.fate.before, "Die before the first statement that holds this text");
  app.add_option("--die-after", args.fate.after, "Die after it");

  app.add_subcommand("orders", "Run the order service")->callback([&args] {
    const Db db = args.open(args.orders_db);
    const auto consumer = serve_orders(args.broker, db);
    place_orders(args.broker, db, args.first, args.orders, args.pause);
    serve();
  });
  app.add_subcommand("stock", "Run the stock service")->callback([&args] {
    const auto consumer = serve_stock(args.broker, args.open(args.stock_db), args.items);
    serve();
  });
  app.add_subcommand("audit", "Check the two databases against each other")->callback([&args] {
    audit(args.open(args.orders_db), args.open(args.stock_db), args.orders);
  });
  app.add_subcommand("demolish", "Drop the shop's tables")->callback([&args] {
    for (const auto& url : {args.orders_db, args.stock_db}) demolish(args.open(url));
  });
}

}  // namespace
}  // namespace shop

int main(int argc, char** argv) {
  shop::Arguments arguments;
  return halfmq::flags::run("halfmq-shop", "An example shop of two services.", argc, argv,
                            [&](CLI::App& app) { shop::define(app, arguments); });
}
