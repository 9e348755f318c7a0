#include "workflow/prepared_branches.hpp"

#include <sstream>

#include <array>
#include "client/sql/statements.hpp"

namespace halfmq::client {
namespace {

constexpr std::string_view kXidPrefix = "halfmq";

// Statements on prepared transactions take no parameters, so the id goes into the text.
SqlStatement naming(const std::string& verb, const Xid& xid) { return {verb + " '" + xid.text() + "'"}; }

// Older servers roll a prepared transaction back when its connection closes.
void require_lasting_branches(const std::string& version) {
  std::array<int, 3> number{};
  std::istringstream in(version);
  for (int& part : number) (in >> part).ignore(1);
  const bool is_mariadb = version.find("MariaDB") != std::string::npos;
  if (number < (is_mariadb ? std::array{10, 5, 2} : std::array{5, 7, 7}))
    throw SqlError("version " + version +
                   " of the server drops prepared transactions; two-phase commit needs MariaDB 10.5.2 or MySQL 5.7.7");
}

}  // namespace

std::string Xid::text() const {
  return std::string(kXidPrefix) + "-" + std::to_string(broker) + "-" + std::to_string(serial) + "-" +
         std::to_string(step);
}

std::optional<Xid> Xid::parse(const std::string& text) {
  Xid xid;
  std::istringstream in(text);
  in.imbue(std::locale::classic());
  in.ignore(kXidPrefix.size() + 1) >> xid.broker;
  in.ignore(1) >> xid.serial;
  in.ignore(1) >> xid.step;
  return xid.text() == text ? std::optional(xid) : std::nullopt;
}

void PreparedBranches::require_support() {
  if (database_.dialect() == Dialect::sqlite) throw SqlError("SQLite has no prepared transactions; use TCC or a saga");
  if (!is_mysql() &&
      database_.acquire(Database::Purpose::background)->query("SHOW max_prepared_transactions").number() == 0)
    throw SqlError("the server has max_prepared_transactions = 0; set it to max_connections, and restart the server");
  if (is_mysql())
    require_lasting_branches(database_.acquire(Database::Purpose::background)->query("SELECT VERSION()").text());
  std::ignore = list();
}

std::shared_ptr<SqlConnection> PreparedBranches::begin(const Xid& xid, Isolation isolation) {
  auto statements = sql::begin(database_.dialect(), isolation);
  // A second transaction under this id would wait for the first one's locks until the workflow times out. MySQL refuses
  // the duplicate id. In PostgreSQL, an advisory lock reveals it, since a prepared transaction keeps that lock.
  if (is_mysql()) {
    statements.back() = naming("XA START", xid);
  } else {
    statements.push_back({"SELECT pg_try_advisory_xact_lock(hashtextextended(?, 0))::int", {xid.text()}});
  }
  // The first connection may have gone stale in its pool.
  for (bool last_try = false;; last_try = true) {
    auto connection = database_.acquire(Database::Purpose::work);
    connection->set_dialect(database_.dialect());
    try {
      connection->guard(true);
      const auto results = connection->run_all(statements);
      if (is_mysql() || results.back().number() == 1) return connection;
      abandon(*connection, xid);
      return nullptr;
    } catch (const SqlError& error) {
      const bool was_stale = connection->discarded();
      connection->discard();  // It may be in a transaction, or keep the isolation level for its next.
      if (std::string_view(error.what()).find("XAER_DUPID") != std::string_view::npos) return nullptr;
      if (last_try || !was_stale) throw;
    }
  }
}

void PreparedBranches::prepare(const Xid& xid, Isolation isolation, const std::function<bool(SqlConnection&)>& work) {
  auto connection = begin(xid, isolation);
  if (!connection) {
    throw SqlError(
        "another call is preparing the branch, or has prepared it and not reported its result; call again, or roll the "
        "workflow back");
  }
  try {
    connection->keep_transaction(true);
    const bool is_to_prepare = work(*connection);
    connection->keep_transaction(false);
    if (!is_to_prepare) return abandon(*connection, xid);
    if (!is_mysql()) {
      connection->run(naming("PREPARE TRANSACTION", xid));
      return connection->guard(false);
    }
    connection->run_all(std::array{naming("XA END", xid), naming("XA PREPARE", xid)});
  } catch (...) {
    connection->discard();  // Its state is unknown. Closing it rolls back, unless it has prepared after all.
    throw;
  }
  const std::lock_guard lock(mutex_);
  held_.emplace(xid, Held{std::move(connection), Clock::now()});
}

void PreparedBranches::abandon(SqlConnection& connection, const Xid& xid) const noexcept {
  try {
    if (is_mysql()) {
      connection.run_all(std::array{naming("XA END", xid), naming("XA ROLLBACK", xid)});
    } else {
      connection.run({"ROLLBACK"});
    }
    connection.guard(false);
  } catch (...) {
    connection.discard();
  }
}

std::shared_ptr<SqlConnection> PreparedBranches::take_held(const Xid& xid) {
  const std::lock_guard lock(mutex_);
  const auto held = held_.extract(xid);
  return held ? held.mapped().connection : nullptr;
}

bool PreparedBranches::finish(const Xid& xid, bool commit) {
  const std::string verb = commit ? "COMMIT" : "ROLLBACK";
  auto connection = take_held(xid);
  const bool was_held = connection != nullptr;
  if (!was_held) connection = database_.acquire(Database::Purpose::background);
  std::string error = "the database still lists it";
  try {
    connection->run(naming(is_mysql() ? "XA " + verb : verb + " PREPARED", xid));
    if (was_held) connection->guard(false);
    if (was_held || !is_mysql()) return true;
  } catch (const SqlError& failure) {
    if (was_held) connection->discard();
    error = failure.what();
  }
  connection.reset();
  // MariaDB answers "unknown XID" also for a transaction whose preparing connection is still open.
  if (list().contains(xid)) throw SqlError("cannot finish the prepared transaction " + xid.text() + ": " + error);
  return false;
}

std::set<Xid> PreparedBranches::list() {
  const SqlResult listed =
      database_.acquire(Database::Purpose::background)
          ->query(is_mysql() ? "XA RECOVER" : "SELECT gid FROM pg_prepared_xacts WHERE database = current_database()");
  std::set<Xid> ours;
  for (const auto& row : listed.rows) {
    if (const auto xid = Xid::parse(row.back().value_or(""))) ours.insert(*xid);
  }
  return ours;
}

void PreparedBranches::let_go(Clock::time_point before) {
  const std::lock_guard lock(mutex_);
  std::erase_if(held_, [before](const auto& held) {
    if (held.second.since < before) held.second.connection->discard();
    return held.second.since < before;
  });
}

}  // namespace halfmq::client
