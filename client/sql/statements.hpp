// The statements on the SDKs' tables, for each dialect. docs/databases.md explains the tables.
//
// Markers, request ids, dedup keys and steps share one barrier: insert the row, or if it exists, update a counter in
// it. A key conflict alone would prove nothing, since MariaDB reports one before the other commit is durable. The
// update waits for that commit, and our own commit then makes it durable.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "halfmq/database.hpp"
#include "halfmq/outbox.hpp"
#include "halfmq/transaction_info.hpp"

namespace halfmq::client {

[[nodiscard]] inline Timestamp wall_clock() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

}  // namespace halfmq::client

namespace halfmq::client::sql {
inline constexpr std::size_t kMaxKeyBytes = 1024;  // The longest request id or dedup key.
inline constexpr std::int64_t kCleanUpBatch = 500;

using Statements = std::vector<SqlStatement>;

[[nodiscard]] Statements begin(Dialect dialect, Isolation isolation);

// These surround the application's code. The release fails if the code swallowed an error that ended the transaction.
[[nodiscard]] SqlStatement savepoint();
[[nodiscard]] SqlStatement release_savepoint();
[[nodiscard]] SqlStatement roll_back_to_savepoint();
// A bracket is a savepoint that is never rolled back to. An adapter may substitute any pair of statements of which the
// second fails once the transaction has ended.
[[nodiscard]] SqlStatement open_bracket();
[[nodiscard]] SqlStatement close_bracket();

// Whether the text begins a transaction, commits one or rolls one back whole.
[[nodiscard]] bool ends_transaction(std::string_view text);
inline constexpr auto kMustNotEnd = "the function must not begin, commit or roll back a transaction; HalfMQ does that";

// Selects the database's identity, its generation for `broker`, when that was written, the database's place, how many
// other brokers it has, and the row's secret.
[[nodiscard]] SqlStatement read_generation(Dialect dialect, std::int64_t broker);
// Changes nothing, but fails on a read-only server.
[[nodiscard]] SqlStatement require_writable();
// Sets the generation to `to`. The last statement changes no row if the generation is no longer `from`.
[[nodiscard]] Statements write_generation(Dialect dialect, const std::string& identity, std::int64_t broker,
                                          std::int64_t from, std::int64_t to, Timestamp now);

// A row that a committed transaction wrote. If the row is missing later, the database has lost the transaction.
struct Witness {
  std::string subject;
  SqlStatement lookup;  // Returns a row unless the transaction was lost.
};

// Whether the result of a barrier says that its row existed.
[[nodiscard]] bool was_repeat(Dialect dialect, const SqlResult& result);
// For a barrier that writes several rows, how many of them existed.
[[nodiscard]] std::size_t count_repeats(Dialect dialect, const SqlResult& result, std::size_t rows);

// A row of halfmq_marker. It is written inside a transaction, so it records whether that transaction committed.
struct Marker {
  std::string transaction;
  std::int64_t broker = 0;
  Timestamp expires_at;
};
inline constexpr std::string_view kCommitted = "committed";
// The broker never hears of a transaction without messages, and after a restore must not take it for a lost one.
inline constexpr std::string_view kCommittedEmpty = "committed, no messages";

[[nodiscard]] SqlStatement insert_marker(const Marker& marker, bool is_empty = false);
[[nodiscard]] SqlStatement mark_empty(const Marker& marker);
[[nodiscard]] SqlStatement marker_barrier(Dialect dialect, const Marker& marker);
// Returns a row if the session can see a committed marker.
[[nodiscard]] SqlStatement find_marker(const Marker& marker);
// Selects the marker's outcome, the database's identity, and its generation for `broker`.
[[nodiscard]] SqlStatement read_marker(const Marker& marker, std::int64_t broker);

// These two run on the application's own connection, and so are plain text. The first inserts no row unless that
// connection leads to the database with this identity and place.
[[nodiscard]] std::string insert_marker_at(Dialect dialect, const Marker& marker, const std::string& identity,
                                           const std::string& place);
[[nodiscard]] std::string remove_marker(const Marker& marker);
// Selects those of the transactions whose markers the session can see, whatever their outcome.
[[nodiscard]] SqlStatement visible_markers(const std::vector<std::string>& transactions);
// The barrier for markers that exist.
[[nodiscard]] SqlStatement touch_markers(const std::vector<std::string>& transactions);
// Selects as read_marker() does, and then the transaction.
[[nodiscard]] SqlStatement read_markers(const std::vector<std::string>& transactions, std::int64_t broker);

[[nodiscard]] SqlStatement request_barrier(Dialect dialect, const std::string& group, const std::string& id,
                                           const std::string& fingerprint, Timestamp expires_at);
[[nodiscard]] SqlStatement store_result(const std::string& group, const std::string& id, std::string result);
// Selects the stored result and the fingerprint.
[[nodiscard]] SqlStatement read_result(const std::string& group, const std::string& id);

struct DedupRows {
  std::string group;
  std::vector<std::string> keys;
  std::int64_t broker = 0;
  std::string topic;       // Empty for all topics.
  std::string message_id;  // The id of the first message that had the business key.
  Timestamp expires_at;
};

// If a message from a second broker repeats a row, the row's broker becomes -1, and no Cleaner deletes it.
[[nodiscard]] SqlStatement dedup_barrier(Dialect dialect, const DedupRows& rows);
// Selects the row's topic and message id.
[[nodiscard]] SqlStatement read_dedup_row(const std::string& group, const std::string& key);
[[nodiscard]] Witness dedup_witness(const std::string& group, const std::string& key, const MessageId& message);

struct StepKey {
  std::string workflow;
  std::string step;
};

// The states of a row of halfmq_step.
inline constexpr auto kDone = "done";
inline constexpr auto kRefused = "refused";
inline constexpr auto kConfirmed = "confirmed";
inline constexpr auto kUndone = "undone";
inline constexpr auto kVoided = "voided";

// The submission of a workflow that a row belongs to.
struct Submission {
  std::int64_t broker = 0;
  std::int64_t serial = 0;
  std::int64_t checksum = 0;
};

[[nodiscard]] SqlStatement step_barrier(Dialect dialect, const StepKey& key, const std::string& state,
                                        const Submission& submission, Timestamp expires_at);
// Selects the state, result, serial and repeats of the broker's row under either `key` or `other_step`.
[[nodiscard]] SqlStatement read_step(const StepKey& key, const std::string& other_step, std::int64_t broker);
// Selects the step, broker and checksum of the row at `key`, and of each row that another submission has written under
// the workflow's id.
[[nodiscard]] SqlStatement read_other_steps(const StepKey& key, const Submission& submission);
// If `state` is empty, a row in any state counts.
[[nodiscard]] Witness step_witness(const StepKey& key, const std::string& state);
[[nodiscard]] SqlStatement update_step(const StepKey& key, const std::string& state, std::string result);
[[nodiscard]] SqlStatement delete_step(const StepKey& key);

// These two select a page of a broker's rows, after the given key: the transaction id of each committed marker that
// expires from `since` on, and the key, state and serial of each step from `first_serial` on.
[[nodiscard]] SqlStatement committed_markers(std::int64_t broker, std::int64_t since, const std::string& after);
[[nodiscard]] SqlStatement steps_since(std::int64_t broker, std::int64_t first_serial, const StepKey& after);

// Each expired_*() selects the keys of one batch; those that take `from` also select the expiry. A row is deleted by
// its key, which locks no range. Except for a marker, it is deleted only if it is still expired (the "+ 0" in the
// statements keeps the planner off the index on expiry).
[[nodiscard]] SqlStatement expired_markers(std::int64_t broker, std::int64_t from, Timestamp now);
[[nodiscard]] SqlStatement delete_marker(const std::string& transaction);
[[nodiscard]] SqlStatement expired_steps(std::int64_t broker, std::int64_t from, Timestamp now);
[[nodiscard]] SqlStatement delete_expired_step(const StepKey& key, Timestamp now);
[[nodiscard]] SqlStatement expired_requests(const std::string& group, Timestamp now);
[[nodiscard]] SqlStatement delete_request(const std::string& group, const std::string& id, Timestamp now);
// Says which dedup rows a Cleaner may delete. Unnamed rows name no broker: SDKs of schema version 1 and Java consumers
// write those.
struct DedupOwner {
  std::string group;
  std::int64_t broker = 0;
  bool has_unnamed_rows = false;
};
[[nodiscard]] SqlStatement expired_dedup_keys(const DedupOwner& owner, std::int64_t from, Timestamp now);
[[nodiscard]] SqlStatement delete_dedup_key(const DedupOwner& owner, const std::string& key, Timestamp now);

}  // namespace halfmq::client::sql
