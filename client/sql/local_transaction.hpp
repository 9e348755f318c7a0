#pragma once

#include <memory>
#include <optional>

#include "client/sql/statements.hpp"
#include "client/watchdog.hpp"

namespace halfmq::client {

// Interrupts a connection at a deadline, unless this is destroyed first. An interrupted connection is then discarded.
class Interrupter {
 public:
  Interrupter(Watchdog& watchdog, Clock::time_point deadline, SqlConnection& connection)
      : connection_(connection), alarm_(watchdog, deadline, [&connection] { connection.interrupt(); }) {}
  Interrupter(const Interrupter&) = delete;
  Interrupter& operator=(const Interrupter&) = delete;
  ~Interrupter() {
    if (!alarm_.cancel()) connection_.discard();
  }

 private:
  SqlConnection& connection_;
  Watchdog::Alarm alarm_;
};

// A database transaction on a borrowed connection. It is rolled back unless commit() succeeds.
class LocalTransaction {
 public:
  LocalTransaction(Database& database, Database::Purpose purpose) : database_(database), purpose_(purpose) {}
  LocalTransaction(const LocalTransaction&) = delete;
  LocalTransaction& operator=(const LocalTransaction&) = delete;
  ~LocalTransaction() { roll_back(); }

  // Call this before begin(). At the deadline, the connection is interrupted.
  void limit(Watchdog& watchdog, Clock::time_point deadline) {
    watchdog_ = &watchdog;
    deadline_ = deadline;
  }
  [[nodiscard]] bool is_overdue() const { return Clock::now() >= deadline_; }

  // Borrows a connection, and runs `opening` in the same round trip as BEGIN. Returns the last statement's result.
  // If the connection has gone stale in its pool, it takes another. Throws SqlError.
  SqlResult begin(Isolation isolation, const sql::Statements& opening);

  // Valid between begin() and the end of the transaction.
  [[nodiscard]] SqlConnection& connection() { return *connection_; }

  // Whether a deadlock or a serialization failure has ended it.
  [[nodiscard]] bool met_conflict() { return connection_ && connection_->met_conflict(); }

  // If this throws SqlError, the transaction may or may not have committed.
  void commit();
  void roll_back() noexcept;

 private:
  void give_back() noexcept;

  Database& database_;
  Database::Purpose purpose_;
  std::shared_ptr<SqlConnection> connection_;
  Watchdog* watchdog_ = nullptr;
  Clock::time_point deadline_ = kNoDeadline;
  std::optional<Interrupter> interrupter_;
};

}  // namespace halfmq::client
