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

namespace halfmq::client::sql {

inline constexpr std::int64_t kSchemaVersion = 1;
inline constexpr std::size_t kMaxKeyBytes = 1024;  // Of a request id or a dedup key.
inline constexpr std::int64_t kCleanUpBatch = 500;

using Statements = std::vector<SqlStatement>;

[[nodiscard]] Statements begin(Dialect dialect, Isolation isolation);

// Bracket the application's code. Releasing fails if an error that the code swallowed has ended the transaction.
[[nodiscard]] SqlStatement savepoint();
[[nodiscard]] SqlStatement release_savepoint();
[[nodiscard]] SqlStatement roll_back_to_savepoint();

// Whether the text begins a transaction, commits one or rolls one back whole.
[[nodiscard]] bool ends_transaction(std::string_view text);
inline constexpr auto kMustNotEnd = "the function must not begin, commit or roll back a transaction; HalfMQ does that";

[[nodiscard]] SqlStatement read_identity();  // The identity, then the schema's version.
[[nodiscard]] SqlStatement offer_identity(Dialect dialect, const std::string& identity);

// Whether the result of a barrier says that its row existed.
[[nodiscard]] bool was_repeat(Dialect dialect, const SqlResult& result);

struct Marker {
  std::string transaction;
  std::int64_t broker = 0;
  Timestamp expires_at;
};
inline constexpr std::string_view kCommitted = "committed";

[[nodiscard]] SqlStatement insert_marker(const Marker& marker);
[[nodiscard]] SqlStatement marker_barrier(Dialect dialect, const Marker& marker);
[[nodiscard]] SqlStatement find_marker(const Marker& marker);  // A row, if the session can see it.
[[nodiscard]] SqlStatement read_marker(const Marker& marker);  // The outcome, then the database's identity.

[[nodiscard]] SqlStatement request_barrier(Dialect dialect, const std::string& group, const std::string& id,
                                           Timestamp expires_at);
[[nodiscard]] SqlStatement store_result(const std::string& group, const std::string& id, std::string result);
[[nodiscard]] SqlStatement read_result(const std::string& group, const std::string& id);

[[nodiscard]] SqlStatement dedup_barrier(Dialect dialect, const std::string& group, const std::string& key,
                                         Timestamp expires_at);

struct StepKey {
  std::string workflow;
  std::string step;
};

[[nodiscard]] SqlStatement step_barrier(Dialect dialect, const StepKey& key, const std::string& state,
                                        std::int64_t broker, std::int64_t serial, Timestamp expires_at);
[[nodiscard]] SqlStatement read_step(const StepKey& key);  // The state, result, broker and serial.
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
[[nodiscard]] SqlStatement expired_dedup_keys(const std::string& group, Timestamp now);
[[nodiscard]] SqlStatement delete_dedup_key(const std::string& group, const std::string& key, Timestamp now);

}  // namespace halfmq::client::sql
