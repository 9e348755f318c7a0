#pragma once

#include <memory>

#include "client/sql/statements.hpp"

namespace halfmq::client {

// A database transaction on a borrowed connection. It is rolled back unless commit() succeeds.
class LocalTransaction {
 public:
  LocalTransaction(Database& database, Database::Purpose purpose) : database_(database), purpose_(purpose) {}
  LocalTransaction(const LocalTransaction&) = delete;
  LocalTransaction& operator=(const LocalTransaction&) = delete;
  ~LocalTransaction() { roll_back(); }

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
};

}  // namespace halfmq::client
