#pragma once

#include <memory>
#include <string>

#include "client/sender.hpp"
#include "client/sql/statements.hpp"
#include "halfmq/database.hpp"

namespace halfmq::client {

// A database whose tables exist and whose identity is known. It can say whether a transaction committed. Thread-safe.
class Attachment {
 public:
  // Creates the tables if they are missing.
  static Result<std::shared_ptr<Attachment>> open(std::shared_ptr<Database> database, const Retention& retention);
  Attachment(std::shared_ptr<Database> database, const Retention& retention);

  [[nodiscard]] Database& database() const { return *database_; }
  [[nodiscard]] const Retention& retention() const { return retention_; }
  [[nodiscard]] const std::string& identity() const { return identity_; }

  // Holds the database's identity, so that only a process attached to the same one is asked about its transactions.
  [[nodiscard]] std::string checker_name() const { return "database:" + identity_; }
  [[nodiscard]] Sender::Checker checker() const;

  [[nodiscard]] sql::Marker marker(const TransactionId& id, std::uint64_t broker) const;

  // Never a guess: it waits for a transaction that is running, and one that is not can no longer commit.
  // Throws SqlError, which means "ask again".
  [[nodiscard]] bool committed(const sql::Marker& marker) const;

 private:
  std::shared_ptr<Database> database_;
  Retention retention_;
  std::string identity_;
};

[[nodiscard]] inline Timestamp wall_clock() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

}  // namespace halfmq::client
