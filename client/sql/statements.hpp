// The statements on the SDKs' tables, for each dialect. docs/databases.md explains those.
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
inline constexpr std::size_t kMaxKeyBytes = 1024;  // Of a request id or a dedup key.
inline constexpr std::int64_t kCleanUpBatch = 500;

using Statements = std::vector<SqlStatement>;

[[nodiscard]] Statements begin(Dialect dialect, Isolation isolation);

// Bracket the application's code. Releasing fails if an error that the code swallowed has ended the transaction.
[[nodiscard]] SqlStatement savepoint();
[[nodiscard]] SqlStatement release_savepoint();
[[nodiscard]] SqlStatement roll_back_to_savepoint();
// The same, where nothing rolls back to the savepoint. An adapter may use any pair of statements that fails alike.
[[nodiscard]] SqlStatement open_bracket();
[[nodiscard]] SqlStatement close_bracket();

// Whether the text begins a transaction, commits one or rolls one back whole.
[[nodiscard]] bool ends_transaction(std::string_view text);
inline constexpr auto kMustNotEnd = "the function must not begin, commit or roll back a transaction; HalfMQ does that";

// The database's identity, the broker's generation, when that was written, the database's place, how many other
// brokers it has, and the row's secret.
[[nodiscard]] SqlStatement read_generation(Dialect dialect, std::int64_t broker);
// Changes nothing, but fails on a read-only server.
[[nodiscard]] SqlStatement require_writable();
// The last of these changes a row unless the generation is no longer `from`.
[[nodiscard]] Statements write_generation(Dialect dialect, const std::string& identity, std::int64_t broker,
                                          std::int64_t from, std::int64_t to, Timestamp now);

// Shows that a transaction has not been lost.
struct Witness {
  std::string subject;
  SqlStatement lookup;  // It finds a row.
};

// Whether the result of a barrier says that its row existed.
[[nodiscard]] bool was_repeat(Dialect dialect, const SqlResult& result);
// How many rows existed, of a barrier that writes several.
[[nodiscard]] std::size_t count_repeats(Dialect dialect, const SqlResult& result, std::size_t rows);

struct Marker {
  std::string transaction;
  std::int64_t broker = 0;
  Timestamp expires_at;
};
inline constexpr std::string_view kCommitted = "committed";

[[nodiscard]] SqlStatement insert_marker(const Marker& marker);
[[nodiscard]] SqlStatement marker_barrier(Dialect dialect, const Marker& marker);
[[nodiscard]] SqlStatement find_marker(const Marker& marker);  // A row, if the session can see it.
// The outcome, the database's identity, and its generation for that broker.
[[nodiscard]] SqlStatement read_marker(const Marker& marker, std::int64_t broker);

[[nodiscard]] SqlStatement request_barrier(Dialect dialect, const std::string& group, const std::string& id,
                                           const std::string& fingerprint, Timestamp expires_at);
[[nodiscard]] SqlStatement store_result(const std::string& group, const std::string& id, std::string result);
[[nodiscard]] SqlStatement read_result(const std::string& group, const std::string& id);  // And the fingerprint.

struct DedupRows {
  std::string group;
  std::vector<std::string> keys;
  std::int64_t broker = 0;
  std::string topic;       // Empty for all topics.
  std::string message_id;  // Of the first message with a business key.
  Timestamp expires_at;
};

// A row that a second broker's message repeats is no longer any broker's to clean up.
[[nodiscard]] SqlStatement dedup_barrier(Dialect dialect, const DedupRows& rows);
[[nodiscard]] SqlStatement read_dedup_row(const std::string& group, const std::string& key);  // Its topic and message.
[[nodiscard]] Witness dedup_witness(const std::string& group, const std::string& key, const MessageId& message);

struct StepKey {
  std::string workflow;
  std::string step;
};

// The submission of a workflow that a row belongs to.
struct Submission {
  std::int64_t broker = 0;
  std::int64_t serial = 0;
  std::int64_t checksum = 0;
};

[[nodiscard]] SqlStatement step_barrier(Dialect dialect, const StepKey& key, const std::string& state,
                                        const Submission& submission, Timestamp expires_at);
// The state, result, serial and repeats of the broker's row under either key.
[[nodiscard]] SqlStatement read_step(const StepKey& key, const std::string& other_step, std::int64_t broker);
// The step, broker and checksum of each row that another submission has written under the workflow's id, and of `key`.
[[nodiscard]] SqlStatement read_other_steps(const StepKey& key, const Submission& submission);
// With no `state`, any will do.
[[nodiscard]] Witness step_witness(const StepKey& key, const std::string& state);
[[nodiscard]] SqlStatement update_step(const StepKey& key, const std::string& state, std::string result);
[[nodiscard]] SqlStatement delete_step(const StepKey& key);

// Each selects one batch of keys. A row is deleted by its key, which locks no range, and only if it is still expired
// (the "+ 0" there keeps the planner off the index on expiry).
[[nodiscard]] SqlStatement expired_markers(std::int64_t broker, std::int64_t from, Timestamp now);  // And their expiry.
[[nodiscard]] SqlStatement delete_marker(const std::string& transaction);
[[nodiscard]] SqlStatement expired_steps(std::int64_t broker, std::int64_t from, Timestamp now);  // And their expiry.
[[nodiscard]] SqlStatement delete_expired_step(const StepKey& key, Timestamp now);
[[nodiscard]] SqlStatement expired_requests(const std::string& group, Timestamp now);
[[nodiscard]] SqlStatement delete_request(const std::string& group, const std::string& id, Timestamp now);
// Rows of version 1 and of Java consumers name no broker.
struct DedupOwner {
  std::string group;
  std::int64_t broker = 0;
  bool has_unnamed_rows = false;
};
[[nodiscard]] SqlStatement expired_dedup_keys(const DedupOwner& owner, std::int64_t from,
                                              Timestamp now);  // And their expiry.
[[nodiscard]] SqlStatement delete_dedup_key(const DedupOwner& owner, const std::string& key, Timestamp now);

}  // namespace halfmq::client::sql
