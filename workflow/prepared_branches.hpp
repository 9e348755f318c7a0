#pragma once

#include <compare>
#include <map>
#include <mutex>
#include <set>

#include "client/connection/call_table.hpp"
#include "halfmq/database.hpp"
#include "halfmq/outbox.hpp"

namespace halfmq::client {

// Names a prepared transaction, so that whoever finds it can ask the right broker about it.
struct Xid {
  std::uint64_t broker = 0;
  std::uint64_t serial = 0;
  std::uint32_t step = 0;

  // Such as "halfmq-91-8127-0". Safe inside an SQL literal.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] static std::optional<Xid> parse(const std::string& text);
  friend auto operator<=>(const Xid&, const Xid&) = default;
};

// Prepares, finishes and lists the prepared transactions of a PostgreSQL or MySQL database. Thread-safe. Every call may
// throw SqlError.
class PreparedBranches {
 public:
  explicit PreparedBranches(Database& database) : database_(database) {}
  PreparedBranches(const PreparedBranches&) = delete;
  PreparedBranches& operator=(const PreparedBranches&) = delete;
  ~PreparedBranches() { let_go(kNoDeadline); }

  // Throws, with the remedy, unless the database can prepare and list transactions.
  void require_support();

  // Runs `work` in a new transaction, and prepares that if it returns true. Throws at once if `xid` is in use.
  void prepare(const Xid& xid, Isolation isolation, const std::function<bool(SqlConnection&)>& work);

  // Commits or rolls back. Returns true if this call has certainly done so, and false if the transaction is gone for
  // whatever reason. Throws if it is still prepared.
  bool finish(const Xid& xid, bool commit);

  [[nodiscard]] std::set<Xid> list();

  // Closes the connections that were held before `before`, so that other connections can finish their transactions.
  void let_go(Clock::time_point before);

 private:
  struct Held {
    std::shared_ptr<SqlConnection> connection;
    Clock::time_point since;
  };

  [[nodiscard]] bool is_mysql() const { return database_.dialect() == Dialect::mysql; }
  // Null if `xid` is in use.
  [[nodiscard]] std::shared_ptr<SqlConnection> begin(const Xid& xid, Isolation isolation);
  void abandon(SqlConnection& connection, const Xid& xid) const noexcept;
  [[nodiscard]] std::shared_ptr<SqlConnection> take_held(const Xid& xid);

  Database& database_;
  std::mutex mutex_;
  // MariaDB ties a prepared transaction to its connection, for as long as that is open.
  std::map<Xid, Held> held_;
};

}  // namespace halfmq::client
