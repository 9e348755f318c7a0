// halfmq-checkout: one order across three services, in five ways. Any of its processes can be killed at any time.
#include <future>
#include <iostream>

#include "cli/flags/flags.hpp"
#include "examples/checkout/buyer.hpp"

namespace checkout {
namespace {

namespace flags = halfmq::flags;

struct Arguments {
  Shop shop;
  std::string service;
  std::uint32_t first = 1;
  std::uint32_t count = 10;
};

void buy(const Arguments& args) {
  const auto buyer = Buyer::of(args.shop);
  for (std::int64_t id = args.first; id < std::int64_t{args.first} + args.count; ++id) {
    const auto outcome = std::make_shared<std::promise<halfmq::Result<bool>>>();
    buyer->buy(Order::numbered(id, false),
               [outcome](const halfmq::Result<bool>& result) { outcome->set_value(result); });
    const bool completed = outcome->get_future().get().value();
    std::cout << "order " << id << (completed ? " completed\n" : " cancelled\n") << std::flush;
  }
}

void print_audit(const Shop& shop) {
  const Audit found = audit(shop);
  for (const std::string& fault : found.faults) std::cout << fault << '\n';
  if (!found.faults.empty()) throw std::runtime_error("the audit has failed");
  std::cout << found.completed.size() << " completed, " << found.cancelled << " cancelled; money and stock add up\n";
}

void define(CLI::App& app, Arguments& args) {
  Shop& shop = args.shop;
  flags::require_command(*app.fallthrough());
  flags::from_environment(app.add_option("--server", shop.broker.server, "The broker")->capture_default_str());
  flags::add_choice(app, "--mode", shop.mode, mode_names(), "How the services are coordinated")->default_str("saga");
  app.add_option("--dir", shop.directory, "For sockets and SQLite files")->check(CLI::ExistingDirectory);
  app.add_option("--databases", shop.databases, "A URL, with {} for each service's name; else SQLite")
      ->envname("CHECKOUT_DATABASES");
  app.add_option("--die-before", shop.fate.before, "Die before the first statement of a step that holds this text");
  app.add_option("--die-after", shop.fate.after, "Die after it");

  app.add_subcommand("set-up", "Make the tables anew")->callback([&shop] { set_up(shop); });
  app.add_subcommand("serve", "Run a service")
      ->callback([&args] { serve(args.shop, args.service); })
      ->add_option("SERVICE", args.service)
      ->check(CLI::IsMember(std::vector<std::string>(kServices.begin(), kServices.end())))
      ->required();
  CLI::App& buying = *app.add_subcommand("buy", "Place orders, of which every tenth cannot be paid");
  flags::add_count(buying, "--from", args.first, "The number of the first");
  flags::add_count(buying, "--count", args.count, "How many");
  flags::add_duration(buying, "--timeout", shop.timeout,
                      "After this, an undecided TCC or two-phase order is rolled back");
  buying.callback([&args] { buy(args); });
  app.add_subcommand("audit", "Check the databases against each other")->callback([&shop] { print_audit(shop); });
}

}  // namespace
}  // namespace checkout

int main(int argc, char** argv) {
  checkout::Arguments arguments;
  return halfmq::flags::run("halfmq-checkout", "An example shop of three services.", argc, argv,
                            [&](CLI::App& app) { checkout::define(app, arguments); });
}
