// halfmq-bench: measures a broker through the public SDKs, and audits what arrives.
#include <fmt/format.h>

#include <boost/json/serialize.hpp>

#include "bench/harness/broker_cluster.hpp"
#include "bench/workloads.hpp"
#include "cli/flags/flags.hpp"
#include "examples/checkout/shop.hpp"
#include "halfmq/admin.hpp"
#include "halfmq/open_database.hpp"

namespace halfmq::bench {
namespace {

struct Arguments {
  Load load;
  ShopDrill shop;
  std::uint32_t shoppers = 0;
  std::uint32_t workers = 32;
  std::uint32_t timers = 1'000'000;
  Chaos chaos;
  Dimension dimension{};
  std::uint32_t count = 0;
  std::string database;
  std::string dir = "/var/tmp";  // Not /tmp, which is often in memory, where a sync costs nothing.
  bool json = false;
};

// Starts a broker or a cluster, unless the user has named one. It runs until the result is destroyed.
std::shared_ptr<void> provide_broker(Arguments& arguments, bool for_rocketmq = false) {
  if (!arguments.load.server.empty()) return nullptr;
  if (arguments.chaos.nodes == 1) {
    auto broker = std::make_shared<harness::BrokerProcess>(std::vector<std::string>{}, arguments.dir);
    arguments.load.server = for_rocketmq ? broker->rocketmq_address() : broker->address();
    return broker;
  }
  auto cluster =
      std::make_shared<harness::BrokerCluster>(arguments.chaos.nodes, std::vector<std::string>{}, arguments.dir);
  arguments.load.server = for_rocketmq ? (*cluster)[cluster->await_whole()].rocketmq_address() : cluster->addresses();
  return cluster;
}

void print_report(const Arguments& arguments, const Report& report) {
  if (arguments.json) {
    auto result = report.to_json();
    result["in_flight"] = arguments.load.pace.in_flight;
    result["body_bytes"] = arguments.load.body_bytes;
    fmt::print("{}\n", boost::json::serialize(result));
  } else {
    const auto& totals = report.totals;
    const auto at = [&](double fraction) { return totals.latency.milliseconds_at(fraction); };
    fmt::print("{} messages/s, with {} in flight and bodies of {} bytes, over {:.1f} s\n", report.per_second(),
               arguments.load.pace.in_flight, arguments.load.body_bytes, report.seconds);
    fmt::print("committed {}, delivered {}, lost {}, duplicated {}, failed {}\n", totals.committed, totals.delivered,
               totals.lost, totals.duplicated, report.failed);
    if (report.drained > 0) fmt::print("{} of the backlog were read meanwhile\n", report.drained);
    fmt::print("from start to delivery, in ms: p50 {:.2f}, p90 {:.2f}, p99 {:.2f}, p99.9 {:.2f}, max {:.2f}\n", at(0.5),
               at(0.9), at(0.99), at(0.999), at(1));
  }
  report.require_clean();
}

void bench_transact(Arguments& arguments) {
  const auto database = open_database(arguments.database).value();
  const auto broker = provide_broker(arguments);
  arguments.load.pace.in_flight = arguments.workers;
  constexpr auto kRow = "{:9} {:9} {:>7} {:>7} {:>7} {:>5} {:>10}\n";
  if (!arguments.json) fmt::print(kRow, "ROWS", "MESSAGING", "TXN/S", "P50 MS", "P99 MS", "LOST", "DUPLICATED");

  for (const bool hot_row : {false, true}) {
    for (const auto& [messaging, name] :
         {std::pair{Messaging::none, "none"}, {Messaging::outbox, "outbox"}, {Messaging::transact, "transact"}}) {
      const Report report = run_in_database(arguments.load, database, messaging, hot_row);
      const auto at = [&](double fraction) {
        return fmt::format("{:.1f}", report.totals.latency.milliseconds_at(fraction));
      };
      if (arguments.json) {
        auto result = report.to_json();
        result["messaging"] = name;
        result["hot_row"] = hot_row;
        fmt::print("{}\n", boost::json::serialize(result));
      } else {
        fmt::print(kRow, hot_row ? "one hot" : "separate", name, report.per_second(), at(0.5), at(0.99),
                   report.totals.lost, report.totals.duplicated);
      }
      report.require_clean();
    }
  }
}

void bench_timers(const Arguments& arguments) {
  harness::BrokerProcess broker({}, arguments.dir);
  const TimerReport report = run_timers(broker, arguments.timers, arguments.load.body_bytes);
  const auto late = [&](double fraction) { return report.lateness.milliseconds_at(fraction); };
  if (arguments.json) {
    return fmt::print("{}\n", boost::json::serialize(boost::json::object{{"timers", arguments.timers},
                                                                         {"loading_mb", report.loading_megabytes},
                                                                         {"resting_mb", report.resting_megabytes},
                                                                         {"restarted_mb", report.restarted_megabytes},
                                                                         {"restart_s", report.restart_seconds},
                                                                         {"late_p50_ms", late(0.5)},
                                                                         {"late_max_ms", late(1)}}));
  }
  fmt::print(
      "{} timers: at most {:.0f} MB resident while they were sent, {:.0f} MB at rest, and {:.0f} MB after a restart of "
      "{:.2f} s\n",
      arguments.timers, report.loading_megabytes, report.resting_megabytes, report.restarted_megabytes,
      report.restart_seconds);
  fmt::print("late by, in ms: p50 {:.2f}, max {:.2f}\n", late(0.5), late(1));
}

void print(const Arguments& arguments, const boost::json::object& result) {
  if (arguments.json) return fmt::print("{}\n", boost::json::serialize(result));
  for (const auto& [name, value] : result) {
    fmt::print("{:22} {}\n", std::string(name),
               value.is_double() ? fmt::format("{:.2f}", value.get_double()) : boost::json::serialize(value));
  }
}

void print_audited(const Arguments& arguments, const boost::json::object& result) {
  print(arguments, result);
  if (result.at("audit_ok") != true) throw std::runtime_error("the audit has failed");
}

void bench_sagas(Arguments& arguments) {
  const auto broker = provide_broker(arguments);
  const Report report = run_sagas(arguments.load);
  print(arguments, {{"sagas_per_s", report.per_second()},
                    {"sagas", report.totals.delivered},
                    {"p50_ms", report.totals.latency.milliseconds_at(0.5)},
                    {"p99_ms", report.totals.latency.milliseconds_at(0.99)}});
  report.require_clean();
}

void bench_shop(Arguments& arguments) {
  arguments.load.pace.in_flight = arguments.shoppers;
  print_audited(arguments, run_shop(arguments.shop, arguments.load.pace, arguments.dir));
}

void bench_scale(const Arguments& arguments) {
  harness::BrokerProcess broker({}, arguments.dir);
  print(arguments, run_scale(broker, arguments.dimension, arguments.count, arguments.load.body_bytes));
}

void define(CLI::App& app, Arguments& arguments) {
  flags::require_command(app);
  const auto add_way = [&](const std::string& name, Way way, const std::string& description) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, description);
    Load& load = arguments.load;
    if (way != Way::send) flags::add_count(command, "--messages", load.messages, "How many each has");
    flags::add_count(command, "--topics", load.topics, "How many they are spread over");
    flags::add_count(command, "--open", load.background.open_transactions,
                     "Keep so many other transactions open meanwhile");
    flags::add_count(command, "--backlog", load.background.backlog,
                     "Have so many other messages read from the disk meanwhile");
    return *command.callback([&arguments, way] {
      const auto broker = provide_broker(arguments);
      const auto term = [&] { return arguments.chaos.nodes > 1 ? cluster_status({arguments.load.server})->term : 0; };
      const std::uint64_t first_term = term();
      print_report(arguments, run_messages(arguments.load, way));
      if (term() != first_term) throw std::runtime_error("the cluster has held an election during the run");
    });
  };
  CLI::App& txn = add_way("txn", Way::transaction, "Prepare, commit, deliver and acknowledge");
  CLI::App& send = add_way("send", Way::send, "Plain sends, delivered and acknowledged");
  CLI::App& batch = add_way("batch", Way::batch, "Atomic batches, likewise");

  CLI::App& rocketmq =
      *app.add_subcommand("rocketmq", "Transactions in RocketMQ's protocol, to a broker's port on 127.0.0.1");
  rocketmq.callback([&arguments] {
    const auto broker = provide_broker(arguments, true);
    print_report(arguments, run_rocketmq(arguments.load));
  });

  CLI::App& transact = *app.add_subcommand(
      "transact", "A database transaction with no message, with an outbox table, and with transact()");
  transact.add_option("--database", arguments.database, "A postgresql:// or mysql:// URL, or a SQLite file")
      ->envname("TEST_POSTGRESQL")
      ->required();
  flags::add_count(transact, "--workers", arguments.workers, "Threads, each with its own connection");
  transact.callback([&arguments] { bench_transact(arguments); });

  CLI::App& saga = *app.add_subcommand("saga", "Sagas of two empty steps");
  saga.callback([&arguments] { bench_sagas(arguments); });

  CLI::App& shop = *app.add_subcommand("shop", "Orders across three services with a database each, and an audit");
  shop.add_option("--mode", arguments.shop.mode, "How the services are coordinated")
      ->check(CLI::IsMember(checkout::mode_names()))
      ->capture_default_str();
  shop.add_option("--database", arguments.shop.database, "A postgresql:// or mysql:// URL; without this, SQLite");
  shop.add_flag("--hot", arguments.shop.hot, "All orders are for one item");
  flags::add_count(shop, "--kills", arguments.shop.kills, "How often to kill a process meanwhile");
  flags::add_count(shop, "--in-flight", arguments.shoppers, "Orders under way at once")
      ->default_str("512, or 16 if each needs a thread");
  shop.callback([&arguments] { bench_shop(arguments); });

  CLI::App& timers = *app.add_subcommand("timers", "Memory, restart time and punctuality with many delayed messages");
  flags::add_count(timers, "--count", arguments.timers, "How many are pending");
  timers.callback([&arguments] { bench_timers(arguments); });

  CLI::App& chaos = *app.add_subcommand("chaos", "Audit transactions under SIGKILL, SIGSTOP and cut connections");
  flags::add_count(chaos, "--transactions", arguments.chaos.transactions, "How many to begin");
  flags::add_count(chaos, "--kills", arguments.chaos.kills,
                   "How often to kill the broker meanwhile, or in a cluster, how many faults to cause");
  chaos.callback(
      [&arguments] { print_audited(arguments, run_chaos(arguments.chaos, arguments.load.body_bytes, arguments.dir)); });

  CLI::App& scale = *app.add_subcommand("scale", "Time and memory with a great many of something, across a SIGKILL");
  const std::map<std::string, Dimension> dimensions{{"backlog", Dimension::backlog},
                                                    {"open", Dimension::open_transactions},
                                                    {"topics", Dimension::topics},
                                                    {"connections", Dimension::connections}};
  flags::add_choice(scale, "WHAT", arguments.dimension, dimensions, "")->required();
  flags::add_count(scale, "--count", arguments.count, "How many")->required();
  scale.callback([&arguments] { bench_scale(arguments); });

  for (CLI::App* command : {&txn, &send, &batch, &rocketmq, &transact, &saga, &chaos})
    flags::add_choice(*command, "--nodes", arguments.chaos.nodes,
                      std::map<std::string, std::uint32_t>{{"1", 1}, {"3", 3}, {"5", 5}},
                      "How many brokers to start, as one cluster")
        ->type_name("N");
  Pace& pace = arguments.load.pace;
  for (CLI::App* command : {&txn, &send, &batch, &rocketmq, &saga})
    flags::add_count(*command, "--in-flight", pace.in_flight, "How many are under way at once");
  for (CLI::App* command : {&txn, &send, &batch, &rocketmq, &saga, &shop})
    flags::add_count(*command, "--rate", pace.rate, "Begin so many a second, however many are under way");
  for (CLI::App* command : {&txn, &send, &batch, &rocketmq, &transact, &saga})
    command->add_option("--server", arguments.load.server, "The broker; without this, one is started")
        ->type_name("HOST:PORT");
  for (CLI::App* command : {&txn, &send, &batch, &rocketmq, &transact, &saga, &shop})
    flags::add_duration(*command, "--duration", pace.duration, "How long each run begins new work");
  for (CLI::App* command : {&txn, &send, &batch, &rocketmq, &transact, &timers, &chaos, &scale})
    flags::add_count(*command, "--body-bytes", arguments.load.body_bytes, "The size of each body");
  for (CLI::App* command : app.get_subcommands({})) {
    command->add_option("--dir", arguments.dir, "Where a broker that is started keeps its data, until the run ends")
        ->capture_default_str();
    command->add_flag("--json", arguments.json, "Print a line of JSON for each run, and no progress");
  }
  app.parse_complete_callback([&arguments] { arguments.load.pace.show_progress = !arguments.json; });
}

}  // namespace
}  // namespace halfmq::bench

int main(int argc, char** argv) {
  halfmq::bench::Arguments arguments;
  return halfmq::flags::run("halfmq-bench", "Measures and audits a HalfMQ broker.", argc, argv,
                            [&](CLI::App& app) { halfmq::bench::define(app, arguments); });
}
