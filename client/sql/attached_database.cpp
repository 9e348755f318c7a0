#include "client/sql/attached_database.hpp"

#include "client/connection/convert.hpp"
#include "client/sql/local_transaction.hpp"
#include "client/sql/schema.hpp"

namespace halfmq::client {

Result<std::shared_ptr<AttachedDatabase>> AttachedDatabase::open(std::shared_ptr<Database> database,
                                                                 const Retention& retention,
                                                                 const Lockstep::Terms& terms) {
  if (!database) return Error{ErrorCode::invalid, "the database is null"};
  for (const auto period : {retention.markers, retention.requests, retention.dedup, retention.steps}) {
    if (period <= std::chrono::milliseconds::zero() || period > std::chrono::years(100)) {
      return Error{ErrorCode::invalid, "a retention must be from 1 ms to 100 years"};
    }
  }
  try {
    auto attached = std::make_shared<AttachedDatabase>(std::move(database), retention, terms);
    if (terms.role == wire::GenerationReport::PRODUCER) sql::upgrade_table(attached->database(), "halfmq_request");
    if (terms.role == wire::GenerationReport::CONSUMER) sql::upgrade_table(attached->database(), "halfmq_dedup");
    if (const Status status = attached->lockstep().open(); !status) return status.error();
    return attached;
  } catch (const SqlError& error) {
    return Error{ErrorCode::database, std::string("cannot attach the database: ") + error.what()};
  }
}

AttachedDatabase::AttachedDatabase(std::shared_ptr<Database> database, const Retention& retention,
                                   const Lockstep::Terms& terms)
    : database_(std::move(database)),
      retention_(retention),
      identity_(sql::find_identity(*database_)),
      lockstep_(std::make_unique<Lockstep>(*database_, identity_, terms, retention)) {}

Sender::Checker AttachedDatabase::checker() const {
  return {.answer = std::bind_front(&AttachedDatabase::answer, shared_from_this()), .firm = true};
}

wire::CheckAnswer::Answer AttachedDatabase::answer(const wire::Check& check, std::uint64_t broker) const {
  lockstep_->confirm(Clock::now()).value();
  // Before the broker was restored, it may have known the outcome, and have let the marker be cleaned up.
  const bool has_marker = timestamp(check.prepared_at()) + retention_.markers / 2 > lockstep_->seen().resumed_at;
  return committed(marker(from_wire(check.id()), broker), has_marker, deadline_after(kLongestCheck))
             ? wire::CheckAnswer::COMMIT
             : wire::CheckAnswer::FIRM_ROLL_BACK;
}

sql::Marker AttachedDatabase::marker(const TransactionId& id, std::uint64_t broker) const {
  return {to_string(id), static_cast<std::int64_t>(broker), wall_clock() + retention_.markers};
}

bool AttachedDatabase::committed(const sql::Marker& marker, bool can_roll_back, Clock::time_point deadline) const {
  const Lockstep::Seen seen = lockstep_->seen();
  LocalTransaction transaction(*database_, Database::Purpose::background);
  transaction.limit(watchdog_, deadline);
  const SqlResult found =
      transaction.begin(Isolation::read_committed, {sql::marker_barrier(database_->dialect(), marker),
                                                    sql::read_marker(marker, static_cast<std::int64_t>(seen.broker))});
  require_original(found, seen);
  const bool has_committed = found.text(0, 0).starts_with(sql::kCommitted);
  if (!has_committed && !can_roll_back)
    throw SqlError(
        "the broker has gone back to before its outcome, and its marker may have expired; decide it by hand");
  transaction.commit();
  return has_committed;
}

std::set<std::string> AttachedDatabase::secure(const std::vector<std::string>& transactions) const {
  const Lockstep::Seen seen = lockstep_->seen();
  LocalTransaction transaction(*database_, Database::Purpose::background);
  transaction.limit(watchdog_, deadline_after(kLongestCheck));
  const SqlResult found = transaction.begin(
      Isolation::read_committed,
      {sql::touch_markers(transactions), sql::read_markers(transactions, static_cast<std::int64_t>(seen.broker))});
  if (found.rows.empty()) return {};
  require_original(found, seen);
  transaction.commit();
  std::set<std::string> committed;
  for (std::size_t row = 0; row < found.rows.size(); ++row) {
    if (found.text(row, 0) == sql::kCommitted) committed.insert(found.text(row, 3));
  }
  return committed;
}

SqlResult AttachedDatabase::look_up(const SqlStatement& query, Clock::time_point deadline) const {
  const auto connection = database_->acquire(Database::Purpose::background);
  const Interrupter interrupter(watchdog_, deadline, *connection);
  return connection->run(query);
}

void AttachedDatabase::require_original(const SqlResult& found, const Lockstep::Seen& seen) const {
  if (found.text(0, 1) != identity_) throw SqlError("the database is no longer the one that was attached");
  if (std::cmp_less(found.number(0, 2), seen.generation)) throw SqlError("the database is a copy, or has gone back");
}

}  // namespace halfmq::client
