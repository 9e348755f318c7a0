#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "halfmq/callback.hpp"
#include "halfmq/message.hpp"

namespace halfmq {

// Collects what one database transaction does outside the database. It happens if and only if the transaction commits.
class Outbox {
 public:
  explicit Outbox(MessageId first) : next_(first) {}

  // Returns the id that the message has if this run commits. Keep it in a row to cancel a delayed message later.
  MessageId publish(Message message) {
    messages_.push_back(std::move(message));
    return {next_.transaction, next_.index++};
  }

  // Withdraws a delayed message, unless it has fallen due already. A transaction can cancel up to 1,000.
  void cancel(const MessageId& id) { cancelled_.push_back(id); }

  // Calls `hook` on this thread after the commit, for such work as clearing a cache. An exception from it is only
  // logged. A crash or an unknown outcome skips it, so publish a message for work that must happen.
  void after_commit(Callback<> hook) { hooks_.push_back(std::move(hook)); }

  [[nodiscard]] MessageId next_id() const { return next_; }
  [[nodiscard]] const std::vector<Message>& messages() const { return messages_; }
  [[nodiscard]] std::vector<Message>& messages() { return messages_; }
  [[nodiscard]] const std::vector<MessageId>& cancelled() const { return cancelled_; }
  [[nodiscard]] std::vector<Callback<>>& hooks() { return hooks_; }
  [[nodiscard]] std::vector<Message> take() { return std::exchange(messages_, {}); }

 private:
  MessageId next_;
  std::vector<Message> messages_;
  std::vector<MessageId> cancelled_;
  std::vector<Callback<>> hooks_;
};

// The isolation level of a transaction. SQLite has one writer at a time, and ignores it.
enum class Isolation : std::uint8_t { database_default, read_committed, repeatable_read, serializable };

struct TransactOptions {
  Isolation isolation = Isolation::database_default;

  // The most times that the function is run. It runs again after a deadlock or a serialization failure.
  std::uint32_t max_attempts = 10;

  // How long to wait for the broker before rolling back. The transaction's locks are held meanwhile. The default
  // outlasts a cluster's failover.
  std::chrono::milliseconds prepare_timeout = std::chrono::seconds(3);

  // The deadline of all runs together. It ends the transaction and frees its locks, even while the function hangs, and
  // the call fails with timed_out. By default 15 min, or for a handler, as long as its own limit allows.
  std::optional<std::chrono::milliseconds> timeout{};
};

}  // namespace halfmq
