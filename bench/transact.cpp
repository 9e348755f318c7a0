#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "bench/audited_topic.hpp"
#include "bench/workloads.hpp"
#include "halfmq/producer.hpp"

namespace halfmq::bench {
namespace {

constexpr std::chrono::milliseconds kRelayIdlePause{10};

// The benchmark's tables, made anew.
class Tables {
 public:
  Tables(Database& database, std::int64_t stock_rows) : sql_(database.acquire(Database::Purpose::work)) {
    drop();
    const std::string blob = database.dialect() == Dialect::postgresql ? "bytea" : "LONGBLOB";
    sql_->query("CREATE TABLE halfmq_bench_orders (id BIGINT PRIMARY KEY, item BIGINT)");
    sql_->query("CREATE TABLE halfmq_bench_stock (item BIGINT PRIMARY KEY, sold BIGINT)");
    sql_->query("CREATE TABLE halfmq_bench_outbox (id BIGINT PRIMARY KEY, body " + blob + ")");
    for (std::int64_t item = 0; item < stock_rows; ++item)
      sql_->query("INSERT INTO halfmq_bench_stock VALUES (?, 0)", item);
  }

  void drop() {
    for (const std::string table : {"orders", "stock", "outbox"})
      sql_->query("DROP TABLE IF EXISTS halfmq_bench_" + table);
  }

 private:
  std::shared_ptr<SqlConnection> sql_;
};

class DatabaseRun {
 public:
  DatabaseRun(const Load& load, std::shared_ptr<Database> database, Messaging messaging)
      : load_(load),
        database_(std::move(database)),
        messaging_(messaging),
        topic_(load.server, load.body_bytes, 2048),
        producer_(
            Producer::connect({.connection = {.server = load.server}, .group = topic_.name(), .databases = {database_}})
                .value()) {}

  Report run(bool hot_row) {
    Tables tables(*database_, load_.pace.in_flight);
    open_connections();
    const auto start = Clock::now();
    std::vector<std::future<void>> workers;
    workers.reserve(load_.pace.in_flight);
    for (std::int64_t worker = 0; worker < load_.pace.in_flight; ++worker) {
      workers.push_back(std::async(std::launch::async, [=, this] {
        while (Clock::now() < start + load_.pace.duration) order(hot_row ? 0 : worker);
      }));
    }
    if (messaging_ == Messaging::outbox) relay(workers);
    for (auto& worker : workers) worker.get();

    const auto delivered = topic_.finish();
    const Report report{.totals = messaging_ == Messaging::none ? unsent_.totals() : delivered,
                        .seconds = std::chrono::duration<double>(Clock::now() - start).count()};
    topic_.delete_topics();
    tables.drop();
    return report;
  }

 private:
  // Opens the connections in advance, so that no run pays for logging in.
  void open_connections() {
    std::vector<std::shared_ptr<SqlConnection>> open;
    while (open.size() <= load_.pace.in_flight) open.push_back(database_->acquire(Database::Purpose::work));
  }

  void order(std::int64_t item) {
    const std::uint64_t number = next_number_++;
    const auto id = static_cast<std::int64_t>(number);
    const auto start = Clock::now();
    // The contended row comes last, so that its lock is held for as short a time as each design allows.
    const auto business = [&](SqlConnection& sql) {
      sql.query("INSERT INTO halfmq_bench_orders VALUES (?, ?)", id, item);
      sql.query("UPDATE halfmq_bench_stock SET sold = sold + 1 WHERE item = ?", item);
    };

    if (messaging_ == Messaging::transact) {
      const auto publish = [&](SqlConnection& sql, Outbox& out) {
        business(sql);
        out.publish(topic_.message(number, start));
      };
      producer_.transact(database_, publish, {.prepare_timeout = std::chrono::minutes(1)}).value();
      return topic_.committed(number);
    }

    const auto sql = database_->acquire(Database::Purpose::work);
    try {
      sql->query(database_->dialect() == Dialect::sqlite ? "BEGIN IMMEDIATE" : "BEGIN");
      if (messaging_ == Messaging::outbox)
        sql->query("INSERT INTO halfmq_bench_outbox VALUES (?, ?)", id, Bytes{topic_.message(number, start).body});
      business(*sql);
      sql->query("COMMIT");
    } catch (const SqlError&) {
      sql->discard();
      throw;
    }
    if (messaging_ == Messaging::outbox) return topic_.committed(number);
    unsent_.committed(number);
    unsent_.delivered(number, Clock::now() - start);
  }

  // Relays the outbox table until the workers have ended and it is empty. It pauses only after finding nothing.
  void relay(const std::vector<std::future<void>>& workers) {
    const auto sql = database_->acquire(Database::Purpose::work);
    const auto has_ended = [](const auto& worker) {
      return worker.wait_for(Clock::duration::zero()) == std::future_status::ready;
    };
    while (true) {
      const bool last_look = std::ranges::all_of(workers, has_ended);
      const SqlResult batch = sql->query("SELECT id, body FROM halfmq_bench_outbox ORDER BY id LIMIT 500");
      if (batch.rows.empty()) {
        if (last_look) return;
        std::this_thread::sleep_for(kRelayIdlePause);
        continue;
      }
      std::string ids;
      for (std::size_t row = 0; row < batch.rows.size(); ++row) {
        // A message whose send fails is counted as lost.
        producer_.send_async({.topic = topic_.name(), .body = batch.text(row, 1)}, nullptr).value();
        ids += (row == 0 ? "" : ",") + batch.text(row, 0);
      }
      producer_.flush().value();
      sql->query("DELETE FROM halfmq_bench_outbox WHERE id IN (" + ids + ")");
    }
  }

  const Load& load_;
  std::shared_ptr<Database> database_;
  Messaging messaging_;
  AuditedTopic topic_;
  Tally unsent_;
  Producer producer_;
  std::atomic<std::uint64_t> next_number_ = 0;
};

}  // namespace

Report run_in_database(const Load& load, const std::shared_ptr<Database>& database, Messaging messaging, bool hot_row) {
  return DatabaseRun(load, database, messaging).run(hot_row);
}

}  // namespace halfmq::bench
