// Commits a database transaction and its messages atomically:
//
//   BEGIN; the work; insert the marker; prepare with the broker; COMMIT; commit with the broker.
//
// The marker is written before the broker hears of the transaction, so a check always finds it, or waits for it.
// In MySQL it is written before the work, because nothing else would reveal that the work has run a COMMIT itself.
// In PostgreSQL, writing it first would take the snapshot before the work could run LOCK TABLE.
#pragma once

#include <functional>

#include "client/sender.hpp"
#include "client/sql/attached_database.hpp"
#include "halfmq/outbox.hpp"

namespace halfmq::client {

inline constexpr auto kCommittedByItself =
    "the function has ended the transaction itself, and may have committed some of its work; nothing was published";

// What one run of the work leaves to be done at its commit.
struct Effects {
  Outbox outbox;
  std::vector<DedupIds> dedup_ids;  // None, or one for each message.
  std::vector<sql::Witness> witnesses;

  // Adds all that a handler or a step has put into an outbox of its own.
  void take_over(Outbox& own);
};

struct Work {
  // Statements to run in the same round trip as BEGIN.
  sql::Statements opening;

  // Runs once for each attempt. `opened` is the result of the last opening statement. Returns statements to run in the
  // same round trip as the marker.
  std::function<sql::Statements(SqlConnection&, const SqlResult& opened, Effects&)> body;

  // Write a marker even if there are no messages, so that a COMMIT whose reply is lost still has a known outcome.
  bool always_mark = true;

  // Set if the work handles messages or workflow steps. A broker that is short of space still takes what it publishes.
  bool settles_input = false;
};

// The error for a transaction that will not commit because its prepare has failed. Its outcome is then known.
[[nodiscard]] Error as_refusal(const Error& of_prepare, const std::string& prefix);

// Ends the savepoint around a handler or a step. Throws SqlError if the function has lost the transaction's work.
//
// MySQL cannot keep the function from committing. Such a commit destroys the savepoint, as a rollback does, but it
// keeps the barrier's write, which `finds_barrier` looks for. The work then stands, and going on is the only way to
// publish its messages.
void release_after_function(SqlConnection& connection, Dialect dialect, const std::function<bool()>& finds_barrier,
                            const Channel& log);

// Success means that the database has committed, and that the messages will be delivered. The error unavailable means
// that the database or the broker was out of reach, or the two are out of step, and nothing is wrong with the work
// itself. Whatever `body` throws rolls back, and comes back as a database error.
[[nodiscard]] Status transact(const AttachedDatabase& attached, Sender& sender, const Work& work,
                              const TransactOptions& options);

}  // namespace halfmq::client
