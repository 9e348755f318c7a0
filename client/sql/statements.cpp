#include "client/sql/statements.hpp"

#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <tuple>

namespace halfmq::client::sql {
namespace {

std::int64_t unix_ms(Timestamp time) { return time.time_since_epoch().count(); }

// Completes an INSERT into `table` as the barrier. `also` sets further columns of an existing row.
SqlStatement barrier(Dialect dialect, const std::string& table, const std::string& key, SqlStatement insert,
                     const std::string& also = "") {
  const std::string update = "repeats = " + table + ".repeats + 1" + also;
  insert.text =
      "INSERT INTO " + table + " " + insert.text +
      (dialect == Dialect::mysql ? " ON DUPLICATE KEY UPDATE " + update
                                 : " ON CONFLICT (" + key + ") DO UPDATE SET " + update + " RETURNING repeats");
  return insert;
}

std::string one_batch() { return " ORDER BY expires_at LIMIT " + std::to_string(kCleanUpBatch); }

}  // namespace

Statements begin(Dialect dialect, Isolation isolation) {
  // Taking SQLite's write lock at once means that no later statement can fail for want of it.
  if (dialect == Dialect::sqlite) return {{"BEGIN IMMEDIATE"}};
  if (isolation == Isolation::database_default) return {{"BEGIN"}};
  constexpr std::array kLevels{"", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};
  const std::string level = std::string("ISOLATION LEVEL ") + kLevels.at(static_cast<std::size_t>(isolation));
  if (dialect == Dialect::postgresql) return {{"BEGIN " + level}};
  return {{"SET TRANSACTION " + level}, {"BEGIN"}};
}

SqlStatement savepoint() { return {"SAVEPOINT halfmq"}; }
SqlStatement release_savepoint() { return {"RELEASE SAVEPOINT halfmq"}; }
SqlStatement roll_back_to_savepoint() { return {"ROLLBACK TO SAVEPOINT halfmq"}; }

bool ends_transaction(std::string_view text) {
  auto take = [rest = text](std::string_view word) mutable {
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" \t\r\n")));
    const bool found = boost::iequals(rest.substr(0, word.size()), word, std::locale::classic());
    if (found) rest.remove_prefix(word.size());
    return found;
  };
  if (take("ROLLBACK")) {
    std::ignore = take("WORK") || take("TRANSACTION");
    return !take("TO");
  }
  // The exception is a block of MariaDB's.
  return take("COMMIT") || take("END") || take("ABORT") || (take("START") && take("TRANSACTION")) ||
         (take("BEGIN") && !take("NOT"));
}

SqlStatement read_identity() { return {"SELECT database_id, version FROM halfmq_identity"}; }

SqlStatement offer_identity(Dialect dialect, const std::string& identity) {
  return {std::string("INSERT INTO halfmq_identity (one, database_id, version) VALUES (1, ?, ?)") +
              (dialect == Dialect::mysql ? " ON DUPLICATE KEY UPDATE one = 1" : " ON CONFLICT DO NOTHING"),
          {identity, kSchemaVersion}};
}

bool was_repeat(Dialect dialect, const SqlResult& result) {
  // MySQL has no RETURNING. It counts an insert as one row and an update as two.
  if (dialect != Dialect::mysql) return result.number() > 0;
  if (result.changed != 1 && result.changed != 2)
    throw SqlError("the driver does not report affected rows as MySQL does");
  return result.changed == 2;
}

SqlStatement insert_marker(const Marker& marker) {
  return {"INSERT INTO halfmq_marker (transaction_id, outcome, broker, expires_at) VALUES (?, 'committed', ?, ?)",
          {marker.transaction, marker.broker, unix_ms(marker.expires_at)}};
}

SqlStatement marker_barrier(Dialect dialect, const Marker& marker) {
  return barrier(dialect, "halfmq_marker", "transaction_id",
                 {"(transaction_id, outcome, broker, expires_at) VALUES (?, 'rolled back', ?, ?)",
                  {marker.transaction, marker.broker, unix_ms(marker.expires_at)}});
}

SqlStatement find_marker(const Marker& marker) {
  return {"SELECT 1 FROM halfmq_marker WHERE transaction_id = ?", {marker.transaction}};
}

SqlStatement read_marker(const Marker& marker) {
  return {"SELECT outcome, database_id FROM halfmq_marker, halfmq_identity WHERE transaction_id = ?",
          {marker.transaction}};
}

SqlStatement request_barrier(Dialect dialect, const std::string& group, const std::string& id, Timestamp expires_at) {
  return barrier(
      dialect, "halfmq_request", "producer_group, request_id",
      {"(producer_group, request_id, expires_at) VALUES (?, ?, ?)", {group, Bytes{id}, unix_ms(expires_at)}});
}

SqlStatement store_result(const std::string& group, const std::string& id, std::string result) {
  return {"UPDATE halfmq_request SET result = ? WHERE producer_group = ? AND request_id = ?",
          {Bytes{std::move(result)}, group, Bytes{id}}};
}

SqlStatement read_result(const std::string& group, const std::string& id) {
  return {"SELECT result FROM halfmq_request WHERE producer_group = ? AND request_id = ?", {group, Bytes{id}}};
}

SqlStatement dedup_barrier(Dialect dialect, const std::string& group, const std::string& key, Timestamp expires_at) {
  // A repeat may be another message with the same business key, and the row must outlast that one's acknowledgement
  // too.
  const std::string later = dialect == Dialect::sqlite ? "MAX" : "GREATEST";
  return barrier(dialect, "halfmq_dedup", "consumer_group, dedup_key",
                 {"(consumer_group, dedup_key, expires_at) VALUES (?, ?, ?)",
                  {group, Bytes{key}, unix_ms(expires_at), unix_ms(expires_at)}},
                 ", expires_at = " + later + "(halfmq_dedup.expires_at, ?)");
}

SqlStatement step_barrier(Dialect dialect, const StepKey& key, const std::string& state, std::int64_t broker,
                          std::int64_t serial, Timestamp expires_at) {
  return barrier(dialect, "halfmq_step", "workflow_id, step",
                 {"(workflow_id, step, state, broker, workflow_serial, expires_at) VALUES (?, ?, ?, ?, ?, ?)",
                  {Bytes{key.workflow}, Bytes{key.step}, state, broker, serial, unix_ms(expires_at)}});
}

SqlStatement read_step(const StepKey& key) {
  return {"SELECT state, result, broker, workflow_serial FROM halfmq_step WHERE workflow_id = ? AND step = ?",
          {Bytes{key.workflow}, Bytes{key.step}}};
}

SqlStatement update_step(const StepKey& key, const std::string& state, std::string result) {
  return {"UPDATE halfmq_step SET state = ?, result = ? WHERE workflow_id = ? AND step = ?",
          {state, Bytes{std::move(result)}, Bytes{key.workflow}, Bytes{key.step}}};
}

SqlStatement delete_step(const StepKey& key) {
  return {"DELETE FROM halfmq_step WHERE workflow_id = ? AND step = ?", {Bytes{key.workflow}, Bytes{key.step}}};
}

SqlStatement expired_steps(std::int64_t broker, std::int64_t from, Timestamp now) {
  return {
      "SELECT workflow_id, step, expires_at FROM halfmq_step WHERE broker = ? AND expires_at >= ? AND expires_at < ?" +
          one_batch(),
      {broker, from, unix_ms(now)}};
}

SqlStatement delete_expired_step(const StepKey& key, Timestamp now) {
  return {"DELETE FROM halfmq_step WHERE workflow_id = ? AND step = ? AND expires_at + 0 < ?",
          {Bytes{key.workflow}, Bytes{key.step}, unix_ms(now)}};
}

SqlStatement expired_markers(std::int64_t broker, std::int64_t from, Timestamp now) {
  return {
      "SELECT transaction_id, expires_at FROM halfmq_marker WHERE broker = ? AND expires_at >= ? AND expires_at < ?" +
          one_batch(),
      {broker, from, unix_ms(now)}};
}

SqlStatement delete_marker(const std::string& transaction) {
  return {"DELETE FROM halfmq_marker WHERE transaction_id = ?", {transaction}};
}

SqlStatement expired_requests(const std::string& group, Timestamp now) {
  return {"SELECT request_id FROM halfmq_request WHERE producer_group = ? AND expires_at < ?" + one_batch(),
          {group, unix_ms(now)}};
}

SqlStatement delete_request(const std::string& group, const std::string& id, Timestamp now) {
  return {"DELETE FROM halfmq_request WHERE producer_group = ? AND request_id = ? AND expires_at + 0 < ?",
          {group, Bytes{id}, unix_ms(now)}};
}

SqlStatement expired_dedup_keys(const std::string& group, Timestamp now) {
  return {"SELECT dedup_key FROM halfmq_dedup WHERE consumer_group = ? AND expires_at < ?" + one_batch(),
          {group, unix_ms(now)}};
}

SqlStatement delete_dedup_key(const std::string& group, const std::string& key, Timestamp now) {
  return {"DELETE FROM halfmq_dedup WHERE consumer_group = ? AND dedup_key = ? AND expires_at + 0 < ?",
          {group, Bytes{key}, unix_ms(now)}};
}

}  // namespace halfmq::client::sql
