// The application's database, as the SDKs see it. sqlite.hpp, postgresql.hpp and mysql.hpp are ready-made adapters;
// implement Database and SqlConnection to use your own driver or pool, and check the result with halfmq/testing.hpp.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "halfmq/sql_argument.hpp"
#include "halfmq/sql_result.hpp"

namespace halfmq {

enum class Dialect : std::uint8_t { sqlite, postgresql, mysql };

// The statements that create the SDKs' tables. The SDKs run them on first use; this function is for teams that manage
// their own schema.
[[nodiscard]] std::vector<std::string> schema_of(Dialect dialect);
// The statements that upgrade tables of schema version 1. The SDKs run them too, if they have the privilege.
[[nodiscard]] std::vector<std::string> schema_upgrade_of(Dialect dialect);

// The minimum lifetime of the SDKs' rows. They are deleted in the background, and never while the broker needs them.
struct Retention {
  std::chrono::milliseconds markers = std::chrono::hours(1);
  std::chrono::milliseconds requests = std::chrono::days(7);
  std::chrono::milliseconds dedup = std::chrono::days(7);
  std::chrono::milliseconds steps = std::chrono::days(7);
};

// One statement, with a ? for each value.
struct SqlStatement {
  std::string text{};
  std::vector<SqlValue> values{};
};

// For adapters whose driver has no ? of its own. Returns the statement's text with `replacement(index)` in place of
// each placeholder. Throws SqlError unless the placeholders match the values.
[[nodiscard]] std::string replace_placeholders(Dialect dialect, const SqlStatement& statement,
                                               const std::function<std::string(std::size_t index)>& replacement);

// One database session, used by one thread at a time. Its commits must be durable, and it must never reconnect by
// itself.
class SqlConnection : public detail::Queries<SqlConnection> {
 public:
  virtual ~SqlConnection() = default;

  // Throws SqlError.
  virtual SqlResult run(const SqlStatement& statement) = 0;

  // Runs the statements in order, and returns a result for each. Throws at the first that fails. Override it to save
  // round trips.
  virtual std::vector<SqlResult> run_all(std::span<const SqlStatement> statements);

  // Whether a statement has met a deadlock or a serialization failure since guard(true), including a statement that the
  // application ran on the driver's own handle. If so, the SDK runs the transaction again.
  [[nodiscard]] virtual bool met_conflict() = 0;

  // Whether the driver knows, without asking the server, that no error has ended or aborted the transaction. Optional:
  // it saves each step of a workflow a round trip.
  [[nodiscard]] virtual bool is_surely_in_transaction() { return false; }

  // Whether the driver knows that, since guard(true), the application has ended the transaction in a way that may have
  // committed something. Optional.
  [[nodiscard]] virtual bool may_have_committed() { return false; }

  // The SDK turns the guard on before its BEGIN, and off after its COMMIT or ROLLBACK. While it is on, an adapter
  // should keep the application from committing: by a COMMIT on the driver's own handle, or by statements that
  // auto-commit after an error has ended the transaction. Optional.
  virtual void guard(bool /*on*/) {}

  // Called on another thread when a transaction's time is up. It should free the transaction's locks, and make the
  // running statement and all later ones fail, without waiting for the server. Optional.
  virtual void interrupt() noexcept {}

  // Marks a connection that is lost, or in an unknown state. Database::acquire() must not lend it again.
  void discard() { discarded_ = true; }
  [[nodiscard]] bool discarded() const { return discarded_; }

  // Runs a simple statement with up to 64 values: query("UPDATE stock SET count = ? WHERE item = ?", 5, item). Inside
  // the SDK's transaction, it refuses a statement that would end that transaction.
  using Queries::query;
  // Like query(), with any number of values.
  SqlResult query_with(std::string text, std::vector<SqlArgument> values);

  // The SDK turns this on while only the SDK may end the transaction.
  void keep_transaction(bool on) { keeps_transaction_ = on; }
  // The SDK calls this before it passes the connection on, so that query() knows how to write values.
  void set_dialect(Dialect dialect) { dialect_ = dialect; }

 protected:
  // Throws SqlError if the statement would end a transaction that the SDK keeps.
  void require_allowed(const std::string& text) const;

 private:
  // Throws SqlError unless the database will take a time as UTC.
  void require_utc();

  std::optional<Dialect> dialect_;
  bool is_in_utc_ = false;
  bool keeps_transaction_ = false;
  bool discarded_ = false;
};

// A source of connections to one database. Thread-safe.
class Database {
 public:
  // The connection type that the application's functions receive. An adapter names its own class here.
  using Connection = SqlConnection;

  enum class Purpose : std::uint8_t {
    work,
    // For checks and clean-up. Acquiring one must not wait for a work connection, and its statements should give up on
    // a lock after a second.
    background,
  };

  virtual ~Database() = default;

  [[nodiscard]] virtual Dialect dialect() const = 0;

  // Lends a connection, outside any transaction, until the pointer is dropped. Throws SqlError.
  [[nodiscard]] virtual std::shared_ptr<SqlConnection> acquire(Purpose purpose) = 0;
};

}  // namespace halfmq
