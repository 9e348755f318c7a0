// The workloads. A transaction's latency runs from its start to the consumer's handler.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "bench/background_load.hpp"
#include "bench/driver.hpp"
#include "halfmq/connection.hpp"
#include "halfmq/database.hpp"
#include "testing/broker_process.hpp"

namespace halfmq::bench {

struct Load {
  std::string server;
  Pace pace;
  std::uint32_t body_bytes = 1024;
  std::uint32_t messages = 1;  // In each transaction or batch.
  std::uint32_t topics = 1;
  BackgroundSizes background;
};

// Connection options with no limit on pending calls, so that only the pace limits them.
[[nodiscard]] inline ConnectionOptions unbounded(const std::string& server) {
  return {.server = server, .max_pending_calls = SIZE_MAX, .max_pending_bytes = SIZE_MAX, .log = nullptr};
}

enum class Way : std::uint8_t { transaction, send, batch };

// Stores messages through one connection, and has them delivered and acknowledged.
[[nodiscard]] Report run_messages(const Load& load, Way way);

// Transactions in RocketMQ's protocol, for any broker that speaks it. The server is the broker's own port.
[[nodiscard]] Report run_rocketmq(const Load& load);

enum class Messaging : std::uint8_t {
  none,  // A transaction counts as delivered when it commits.
  transact,
  outbox,  // The outbox pattern: a table of messages, and a relay that sends them in batches.
};

// A thread for each transaction in flight inserts an order and updates a row of stock: its own row, or with `hot_row` a
// row that all share. Creates and drops tables named halfmq_bench_*.
[[nodiscard]] Report run_in_database(const Load& load, const std::shared_ptr<Database>& database, Messaging messaging,
                                     bool hot_row);

// Sagas of two steps that do nothing.
[[nodiscard]] Report run_sagas(const Load& load);

struct ShopDrill {
  std::string mode = "saga";
  std::string database;  // A server's URL. If empty, SQLite.
  bool hot = false;
  std::uint32_t kills = 0;
};

// Places orders with the checkout example, and audits it. The result has "orders_per_s" and "audit_ok". If
// `pace.in_flight` is zero, the mode's default is used.
[[nodiscard]] boost::json::object run_shop(const ShopDrill& drill, Pace pace, const std::string& dir);

struct TimerReport {
  // The broker's resident size: its peak, a second later, and its peak after the restart.
  double loading_megabytes = 0;
  double resting_megabytes = 0;
  double restarted_megabytes = 0;
  double restart_seconds = 0;
  Histogram lateness;
};

// Leaves `timers` delayed messages pending, kills and restarts the broker, and then times a few short delays.
[[nodiscard]] TimerReport run_timers(harness::BrokerProcess& broker, std::uint32_t timers, std::uint32_t body_bytes);

struct Chaos {
  std::uint32_t transactions = 100'000;
  std::uint32_t kills = 20;
  std::uint32_t nodes = 1;
};

// Runs transactions while the broker is killed, frozen and cut off, and retention deletes segments. The result has
// "audit_ok", and the counts behind it. A cluster gets `kills` faults of all kinds, and the result has the failover
// times.
[[nodiscard]] boost::json::object run_chaos(const Chaos& chaos, std::uint32_t body_bytes, const std::string& dir);

enum class Dimension : std::uint8_t { backlog, open_transactions, topics, connections };

// Grows a broker to `count` in one dimension, kills and restarts it, and works all of it off. Gives times and memory.
[[nodiscard]] boost::json::object run_scale(harness::BrokerProcess& broker, Dimension dimension, std::uint32_t count,
                                            std::uint32_t body_bytes);

}  // namespace halfmq::bench
