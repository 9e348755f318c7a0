#pragma once

#include <memory>
#include <string>

#include "client/sender.hpp"
#include "client/sql/lockstep.hpp"

namespace halfmq::client {

// An application's database, ready for the SDK: its tables exist, and it was in step with the broker when it was
// attached (see Lockstep). It answers whether a transaction committed. Thread-safe.
class AttachedDatabase : public std::enable_shared_from_this<AttachedDatabase> {
 public:
  // Creates the tables if they are missing. A producer also upgrades halfmq_request, and a consumer halfmq_dedup.
  static Result<std::shared_ptr<AttachedDatabase>> open(std::shared_ptr<Database> database, const Retention& retention,
                                                        const Lockstep::Terms& terms);
  AttachedDatabase(std::shared_ptr<Database> database, const Retention& retention, const Lockstep::Terms& terms);

  [[nodiscard]] Database& database() const { return *database_; }
  [[nodiscard]] const Retention& retention() const { return retention_; }
  [[nodiscard]] const std::string& identity() const { return identity_; }
  [[nodiscard]] Lockstep& lockstep() const { return *lockstep_; }

  // The name contains the database's identity, so only processes attached to that database get its checks.
  [[nodiscard]] std::string checker_name() const { return "database:" + identity_; }
  [[nodiscard]] Sender::Checker checker() const;

  [[nodiscard]] sql::Marker marker(const TransactionId& id, std::uint64_t broker) const;

  // Whether the marker's transaction committed. This never guesses: it waits for a transaction that has written its
  // marker, and otherwise writes a "rolled back" marker, so that the transaction can no longer commit.
  // Throws SqlError, which means "ask again". Without `can_roll_back`, it also throws in place of returning false.
  [[nodiscard]] bool committed(const sql::Marker& marker, bool can_roll_back = true) const;

 private:
  [[nodiscard]] wire::CheckAnswer::Answer answer(const wire::Check& check, std::uint64_t broker) const;

  std::shared_ptr<Database> database_;
  Retention retention_;
  std::string identity_;
  std::unique_ptr<Lockstep> lockstep_;
};

}  // namespace halfmq::client
