#include "client/sql/statements.hpp"

#include <array>
#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <random>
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

constexpr auto kIdentityWithGeneration =
    " FROM halfmq_identity i LEFT JOIN halfmq_broker b ON b.database_id = i.database_id AND b.broker = ?";

std::string one_batch() { return " ORDER BY expires_at LIMIT " + std::to_string(kCleanUpBatch); }

// Reading a PostgreSQL server's name needs privileges, so its start time, to the microsecond, identifies it.
std::string place_in(Dialect dialect) {
  constexpr std::array kPlaces{
      "(SELECT file FROM pragma_database_list WHERE name = 'main')",
      "current_database() || ' on the server started at ' || (pg_postmaster_start_time() AT TIME ZONE 'UTC')::text",
      "CONCAT(DATABASE(), ' on ', @@hostname, ':', @@port)"};
  return kPlaces.at(static_cast<std::size_t>(dialect));
}

// Compares in hexadecimal, which needs no quoting.
std::string equals(Dialect dialect, const std::string& expression, const std::string& text) {
  const std::string digits = dialect == Dialect::postgresql ? "encode(convert_to(" + expression + ", 'UTF8'), 'hex')"
                                                            : "hex(" + expression + ")";
  return "upper(" + digits + ") = '" + boost::algorithm::hex(text) + "'";
}

// The ids are the SDK's own, and need no quoting. As values, each count of them would be another prepared statement.
std::string any_of(const std::vector<std::string>& transactions) {
  return "transaction_id IN ('" + boost::join(transactions, "', '") + "')";
}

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

SqlStatement open_bracket() { return {"SAVEPOINT halfmq_work"}; }
SqlStatement close_bracket() { return {"RELEASE SAVEPOINT halfmq_work"}; }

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
  // MariaDB's BEGIN NOT ATOMIC starts a block, not a transaction.
  return take("COMMIT") || take("END") || take("ABORT") || (take("START") && take("TRANSACTION")) ||
         (take("BEGIN") && !take("NOT"));
}

SqlStatement read_generation(Dialect dialect, std::int64_t broker) {
  return {std::string("SELECT i.database_id, COALESCE(b.generation, 0), COALESCE(b.written_at, 0), ") +
              place_in(dialect) +
              ", (SELECT COUNT(*) FROM halfmq_broker o WHERE o.database_id = i.database_id AND o.broker <> ?), "
              "COALESCE(b.secret, 0)" +
              kIdentityWithGeneration,
          {broker, broker}};
}

SqlStatement require_writable() { return {"UPDATE halfmq_broker SET generation = 0 WHERE 1 = 0"}; }

Statements write_generation(Dialect dialect, const std::string& identity, std::int64_t broker, std::int64_t from,
                            std::int64_t to, Timestamp now) {
  Statements statements;
  if (from == 0) {
    std::random_device random;
    statements.push_back(
        {std::string(
             "INSERT INTO halfmq_broker (database_id, broker, generation, written_at, secret) VALUES (?, ?, 0, 0, ?)") +
             (dialect == Dialect::mysql ? " ON DUPLICATE KEY UPDATE broker = broker" : " ON CONFLICT DO NOTHING"),
         {identity, broker, std::uniform_int_distribution<std::int64_t>(1)(random)}});
  }
  statements.push_back(
      {"UPDATE halfmq_broker SET generation = ?, written_at = ? WHERE database_id = ? AND broker = ? AND generation = "
       "?",
       {to, unix_ms(now), identity, broker, from}});
  return statements;
}

bool was_repeat(Dialect dialect, const SqlResult& result) { return count_repeats(dialect, result, 1) > 0; }

std::size_t count_repeats(Dialect dialect, const SqlResult& result, std::size_t rows) {
  // MySQL has no RETURNING. It counts an insert as one row and an update as two.
  if (dialect == Dialect::mysql) {
    if (result.changed < rows || result.changed > 2 * rows)
      throw SqlError("the driver does not report affected rows as MySQL does");
    return result.changed - rows;
  }
  std::size_t repeats = 0;
  for (std::size_t row = 0; row < rows; ++row) repeats += result.number(row) > 0 ? 1U : 0U;
  return repeats;
}

SqlStatement insert_marker(const Marker& marker, bool is_empty) {
  return {"INSERT INTO halfmq_marker (transaction_id, outcome, broker, expires_at) VALUES (?, '" +
              std::string(is_empty ? kCommittedEmpty : kCommitted) + "', ?, ?)",
          {marker.transaction, marker.broker, unix_ms(marker.expires_at)}};
}

SqlStatement mark_empty(const Marker& marker) {
  return {"UPDATE halfmq_marker SET outcome = ? WHERE transaction_id = ?",
          {std::string(kCommittedEmpty), marker.transaction}};
}

SqlStatement marker_barrier(Dialect dialect, const Marker& marker) {
  return barrier(dialect, "halfmq_marker", "transaction_id",
                 {"(transaction_id, outcome, broker, expires_at) VALUES (?, 'rolled back', ?, ?)",
                  {marker.transaction, marker.broker, unix_ms(marker.expires_at)}});
}

SqlStatement find_marker(const Marker& marker) {
  return {"SELECT 1 FROM halfmq_marker WHERE transaction_id = ? AND outcome = 'committed'", {marker.transaction}};
}

SqlStatement read_marker(const Marker& marker, std::int64_t broker) {
  return {std::string("SELECT m.outcome, i.database_id, COALESCE(b.generation, 0)") + kIdentityWithGeneration +
              " JOIN halfmq_marker m ON m.transaction_id = ?",
          {broker, marker.transaction}};
}

std::string insert_marker_at(Dialect dialect, const Marker& marker, const std::string& identity,
                             const std::string& place) {
  return "INSERT INTO halfmq_marker (transaction_id, outcome, broker, expires_at) SELECT '" + marker.transaction +
         "', 'committed', " + std::to_string(marker.broker) + ", " + std::to_string(unix_ms(marker.expires_at)) +
         " FROM halfmq_identity WHERE " + equals(dialect, "database_id", identity) + " AND " +
         equals(dialect, place_in(dialect), place);
}

std::string remove_marker(const Marker& marker) {
  return "DELETE FROM halfmq_marker WHERE " + any_of({marker.transaction});
}

SqlStatement visible_markers(const std::vector<std::string>& transactions) {
  return {"SELECT transaction_id FROM halfmq_marker WHERE " + any_of(transactions)};
}

SqlStatement touch_markers(const std::vector<std::string>& transactions) {
  return {"UPDATE halfmq_marker SET repeats = repeats + 1 WHERE " + any_of(transactions)};
}

SqlStatement read_markers(const std::vector<std::string>& transactions, std::int64_t broker) {
  std::string from = kIdentityWithGeneration;
  from.replace(from.size() - 1, 1, std::to_string(broker));
  return {"SELECT m.outcome, i.database_id, COALESCE(b.generation, 0), m.transaction_id" + from +
          " JOIN halfmq_marker m ON m." + any_of(transactions)};
}

SqlStatement request_barrier(Dialect dialect, const std::string& group, const std::string& id,
                             const std::string& fingerprint, Timestamp expires_at) {
  return barrier(dialect, "halfmq_request", "producer_group, request_id",
                 {"(producer_group, request_id, fingerprint, expires_at) VALUES (?, ?, ?, ?)",
                  {group, Bytes{id}, fingerprint, unix_ms(expires_at)}});
}

SqlStatement store_result(const std::string& group, const std::string& id, std::string result) {
  return {"UPDATE halfmq_request SET result = ? WHERE producer_group = ? AND request_id = ?",
          {Bytes{std::move(result)}, group, Bytes{id}}};
}

SqlStatement read_result(const std::string& group, const std::string& id) {
  return {"SELECT result, fingerprint FROM halfmq_request WHERE producer_group = ? AND request_id = ?",
          {group, Bytes{id}}};
}

SqlStatement dedup_barrier(Dialect dialect, const DedupRows& rows) {
  SqlStatement insert{"(consumer_group, dedup_key, broker, topic, message_id, expires_at) VALUES"};
  for (const std::string& key : rows.keys) {
    insert.text += insert.values.empty() ? " (?, ?, ?, ?, ?, ?)" : ", (?, ?, ?, ?, ?, ?)";
    insert.values.insert(insert.values.end(),
                         {rows.group, Bytes{key}, rows.broker, rows.topic, rows.message_id, unix_ms(rows.expires_at)});
  }
  // A repeat may be another message with the same key, and the row must outlast that one's acknowledgement too.
  const std::string later = dialect == Dialect::sqlite ? "MAX" : "GREATEST";
  insert.values.insert(insert.values.end(), {unix_ms(rows.expires_at), rows.broker});
  return barrier(dialect, "halfmq_dedup", "consumer_group, dedup_key", std::move(insert),
                 ", expires_at = " + later +
                     "(halfmq_dedup.expires_at, ?), broker = CASE WHEN halfmq_dedup.broker IN (0, ?) THEN "
                     "halfmq_dedup.broker ELSE -1 END");
}

SqlStatement read_dedup_row(const std::string& group, const std::string& key) {
  return {"SELECT topic, message_id FROM halfmq_dedup WHERE consumer_group = ? AND dedup_key = ?", {group, Bytes{key}}};
}

Witness dedup_witness(const std::string& group, const std::string& key, const MessageId& message) {
  return {"the effect of message " + to_string(message), read_dedup_row(group, key)};
}

SqlStatement step_barrier(Dialect dialect, const StepKey& key, const std::string& state, const Submission& submission,
                          Timestamp expires_at) {
  return barrier(
      dialect, "halfmq_step", "workflow_id, step",
      {"(workflow_id, step, state, broker, workflow_serial, checksum, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
       {Bytes{key.workflow}, Bytes{key.step}, state, submission.broker, submission.serial, submission.checksum,
        unix_ms(expires_at)}});
}

SqlStatement read_step(const StepKey& key, const std::string& other_step, std::int64_t broker) {
  return {
      "SELECT state, result, workflow_serial, repeats FROM halfmq_step WHERE workflow_id = ? AND step IN (?, ?) AND "
      "broker + 0 "
      "= ?",
      {Bytes{key.workflow}, Bytes{key.step}, Bytes{other_step}, broker}};
}

SqlStatement read_other_steps(const StepKey& key, const Submission& submission) {
  return {
      "SELECT step, broker, checksum FROM halfmq_step WHERE workflow_id = ? AND (step = ? OR broker <> ? OR "
      "workflow_serial <> ?)",
      {Bytes{key.workflow}, Bytes{key.step}, submission.broker, submission.serial}};
}

Witness step_witness(const StepKey& key, const std::string& state) {
  return {"step " + key.step + " of workflow " + key.workflow,
          {"SELECT 1 FROM halfmq_step WHERE workflow_id = ? AND step = ? AND ? IN (state, '')",
           {Bytes{key.workflow}, Bytes{key.step}, state}}};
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

// The "+ 0" keeps the planner on the primary key, so that the pages together read the table once.
SqlStatement committed_markers(std::int64_t broker, std::int64_t since, const std::string& after) {
  return {
      "SELECT transaction_id FROM halfmq_marker WHERE transaction_id > ? AND broker + 0 = ? "
      "AND expires_at + 0 >= ? AND outcome = 'committed' ORDER BY transaction_id LIMIT " +
          std::to_string(kCleanUpBatch),
      {after, broker, since}};
}

SqlStatement steps_since(std::int64_t broker, std::int64_t first_serial, const StepKey& after) {
  return {
      "SELECT workflow_id, step, state, workflow_serial FROM halfmq_step "
      "WHERE workflow_id >= ? AND (workflow_id > ? OR step > ?) AND broker + 0 = ? AND workflow_serial >= ? "
      "ORDER BY workflow_id, step LIMIT " +
          std::to_string(kCleanUpBatch),
      {Bytes{after.workflow}, Bytes{after.workflow}, Bytes{after.step}, broker, first_serial}};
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

SqlStatement expired_dedup_keys(const DedupOwner& owner, std::int64_t from, Timestamp now) {
  return {
      "SELECT dedup_key, expires_at FROM halfmq_dedup WHERE consumer_group = ? AND broker IN (?, ?) AND "
      "expires_at >= ? AND expires_at < ?" +
          one_batch(),
      {owner.group, owner.broker, owner.has_unnamed_rows ? 0 : owner.broker, from, unix_ms(now)}};
}

SqlStatement delete_dedup_key(const DedupOwner& owner, const std::string& key, Timestamp now) {
  return {
      "DELETE FROM halfmq_dedup WHERE consumer_group = ? AND dedup_key = ? AND broker IN (?, 0) AND expires_at + 0 < ?",
      {owner.group, Bytes{key}, owner.broker, unix_ms(now)}};
}

}  // namespace halfmq::client::sql
