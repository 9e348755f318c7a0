#include "client/sql/attachment.hpp"

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "client/convert.hpp"
#include "client/sql/local_transaction.hpp"

namespace halfmq::client {
namespace {

using Purpose = Database::Purpose;

// Any number will do, so long as all who create the tables use the same.
constexpr auto kPostgreSqlSchemaLock = "SELECT pg_advisory_xact_lock(7650765076507650)";

bool has_tables(Database& database) {
  LocalTransaction transaction(database, Purpose::work);
  transaction.begin(Isolation::read_committed, {});
  try {
    transaction.connection().run(sql::read_identity());
    return true;
  } catch (const SqlError&) {
    return false;
  }
}

std::string find_identity(Database& database) {
  const Dialect dialect = database.dialect();
  sql::Statements statements;
  // A team that manages its own schema may have given us no right to create tables.
  if (!has_tables(database)) {
    // In PostgreSQL, two sessions that both create a table "if not exists" collide.
    if (dialect == Dialect::postgresql) statements.push_back({kPostgreSqlSchemaLock});
    for (std::string& text : schema_of(dialect)) statements.push_back({std::move(text)});
  }

  LocalTransaction transaction(database, Purpose::work);
  transaction.begin(Isolation::read_committed, statements);
  if (transaction.connection().run(sql::read_identity()).rows.empty()) {
    transaction.connection().run(
        sql::offer_identity(dialect, boost::uuids::to_string(boost::uuids::random_generator()())));
  }
  transaction.commit();

  // Outside that transaction, whose snapshot may be older than the row of a process that was quicker.
  const SqlResult found = database.acquire(Purpose::work)->run(sql::read_identity());
  if (found.number(0, 1) != sql::kSchemaVersion) {
    throw SqlError("its HalfMQ tables are of version " + found.text(0, 1) + "; this SDK knows version " +
                   std::to_string(sql::kSchemaVersion));
  }
  return found.text(0, 0);
}

}  // namespace

Result<std::shared_ptr<Attachment>> Attachment::open(std::shared_ptr<Database> database, const Retention& retention) {
  if (!database) return Error{ErrorCode::invalid, "the database is null"};
  for (const auto period : {retention.markers, retention.requests, retention.dedup, retention.steps}) {
    if (period <= std::chrono::milliseconds::zero() || period > std::chrono::years(100)) {
      return Error{ErrorCode::invalid, "a retention must be from 1 ms to 100 years"};
    }
  }
  try {
    return std::make_shared<Attachment>(std::move(database), retention);
  } catch (const SqlError& error) {
    return Error{ErrorCode::database, std::string("cannot attach the database: ") + error.what()};
  }
}

Attachment::Attachment(std::shared_ptr<Database> database, const Retention& retention)
    : database_(std::move(database)), retention_(retention), identity_(find_identity(*database_)) {}

Sender::Checker Attachment::checker() const {
  return {.answer =
              [self = *this](const wire::Check& check, std::uint64_t broker) {
                const bool committed = self.committed(self.marker(from_wire(check.id()), broker));
                return committed ? wire::CheckAnswer::COMMIT : wire::CheckAnswer::FIRM_ROLL_BACK;
              },
          .firm = true};
}

sql::Marker Attachment::marker(const TransactionId& id, std::uint64_t broker) const {
  return {to_string(id), static_cast<std::int64_t>(broker), wall_clock() + retention_.markers};
}

bool Attachment::committed(const sql::Marker& marker) const {
  LocalTransaction transaction(*database_, Purpose::background);
  const SqlResult found = transaction.begin(
      Isolation::read_committed, {sql::marker_barrier(database_->dialect(), marker), sql::read_marker(marker)});
  if (found.text(0, 1) != identity_) throw SqlError("the database is no longer the one that was attached");
  transaction.commit();
  return found.text(0, 0) == sql::kCommitted;
}

}  // namespace halfmq::client
