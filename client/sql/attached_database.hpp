#pragma once

#include <memory>
#include <string>

#include "client/sender.hpp"
#include "client/sql/lockstep.hpp"

namespace halfmq::client {

// A database whose tables exist, and that was in step with the broker when it was attached. It can say whether a
// transaction committed. Thread-safe.
class AttachedDatabase : public std::enable_shared_from_this<AttachedDatabase> {
 public:
  // Creates the tables if they are missing, and upgrades the one for a producer's requests or a consumer's keys.
  static Result<std::shared_ptr<AttachedDatabase>> open(std::shared_ptr<Database> database, const Retention& retention,
                                                        const Lockstep::Terms& terms);
  AttachedDatabase(std::shared_ptr<Database> database, const Retention& retention, const Lockstep::Terms& terms);

  [[nodiscard]] Database& database() const { return *database_; }
  [[nodiscard]] const Retention& retention() const { return retention_; }
  [[nodiscard]] const std::string& identity() const { return identity_; }
  [[nodiscard]] Lockstep& lockstep() const { return *lockstep_; }

  // Holds the database's identity, so that only a process attached to the same one is asked about its transactions.
  [[nodiscard]] std::string checker_name() const { return "database:" + identity_; }
  [[nodiscard]] Sender::Checker checker() const;

  [[nodiscard]] sql::Marker marker(const TransactionId& id, std::uint64_t broker) const;

  // Never a guess: it waits for a transaction that is running, and one that is not can no longer commit.
  // Throws SqlError, which means "ask again". Without `can_roll_back`, so does a transaction that has not committed.
  [[nodiscard]] bool committed(const sql::Marker& marker, bool can_roll_back = true) const;

 private:
  [[nodiscard]] wire::CheckAnswer::Answer answer(const wire::Check& check, std::uint64_t broker) const;

  std::shared_ptr<Database> database_;
  Retention retention_;
  std::string identity_;
  std::unique_ptr<Lockstep> lockstep_;
};

}  // namespace halfmq::client
