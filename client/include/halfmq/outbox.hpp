#pragma once

#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

#include "halfmq/message.hpp"

namespace halfmq {

// Collects the messages of one database transaction. They are delivered if and only if it commits.
class Outbox {
 public:
  explicit Outbox(MessageId first) : next_(first) {}

  // Returns the id that the message has if this run commits. Keep it in a row to cancel a delayed message later.
  MessageId publish(Message message) {
    messages_.push_back(std::move(message));
    return {next_.transaction, next_.index++};
  }

  [[nodiscard]] MessageId next_id() const { return next_; }
  [[nodiscard]] const std::vector<Message>& messages() const { return messages_; }
  [[nodiscard]] std::vector<Message> take() { return std::exchange(messages_, {}); }

 private:
  MessageId next_;
  std::vector<Message> messages_;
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
};

}  // namespace halfmq
