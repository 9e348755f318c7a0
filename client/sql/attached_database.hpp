#pragma once

#include <memory>
#include <set>
#include <string>

#include "client/sender.hpp"
#include "client/sql/lockstep.hpp"
#include "client/watchdog.hpp"

namespace halfmq::client {

// An application's database, ready for the SDK: its tables exist, and it was in step with the broker when it was
// attached (see Lockstep). It answers whether a transaction committed. Thread-safe.
class AttachedDatabase : public std::enable_shared_from_this<AttachedDatabase> {
 public:
  // After this long, the SDK gives up one of its own short transactions, since the server may be frozen.
  static constexpr std::chrono::seconds kLongestCheck{30};

  // Creates the tables if they are missing. A producer also upgrades halfmq_request, and a consumer halfmq_dedup.
  static Result<std::shared_ptr<AttachedDatabase>> open(std::shared_ptr<Database> database, const Retention& retention,
                                                        const Lockstep::Terms& terms);
  AttachedDatabase(std::shared_ptr<Database> database, const Retention& retention, const Lockstep::Terms& terms);

  [[nodiscard]] Database& database() const { return *database_; }
  [[nodiscard]] const Retention& retention() const { return retention_; }
  [[nodiscard]] const std::string& identity() const { return identity_; }
  [[nodiscard]] Lockstep& lockstep() const { return *lockstep_; }
  [[nodiscard]] Watchdog& watchdog() const { return watchdog_; }

  // The name contains the database's identity, so only processes attached to that database get its checks.
  [[nodiscard]] std::string checker_name() const { return "database:" + identity_; }
  [[nodiscard]] Sender::Checker checker() const;

  [[nodiscard]] sql::Marker marker(const TransactionId& id, std::uint64_t broker) const;

  // Whether the marker's transaction committed. This never guesses: it waits for a transaction that has written its
  // marker, and otherwise writes a "rolled back" marker, so that the transaction can no longer commit.
  // Throws SqlError, which means "ask again". Without `can_roll_back`, it also throws in place of returning false.
  [[nodiscard]] bool committed(const sql::Marker& marker, bool can_roll_back, Clock::time_point deadline) const;

  // Makes the commits of these markers durable, whatever connection made them, and returns those that say "committed".
  // They must have been visible already. Throws SqlError.
  [[nodiscard]] std::set<std::string> secure(const std::vector<std::string>& transactions) const;

  // Runs a query on a background connection, outside any transaction. Throws SqlError.
  [[nodiscard]] SqlResult look_up(const SqlStatement& query, Clock::time_point deadline) const;

 private:
  [[nodiscard]] wire::CheckAnswer::Answer answer(const wire::Check& check, std::uint64_t broker) const;
  // `found` has the identity and the generation in its second and third columns. Throws SqlError.
  void require_original(const SqlResult& found, const Lockstep::Seen& seen) const;

  std::shared_ptr<Database> database_;
  Retention retention_;
  std::string identity_;
  std::unique_ptr<Lockstep> lockstep_;
  mutable Watchdog watchdog_;
};

}  // namespace halfmq::client
