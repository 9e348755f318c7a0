#pragma once

#include "client/dedup_ids.hpp"
#include "client/sql/attached_database.hpp"
#include "halfmq/consumer.hpp"

namespace halfmq::client {

// Decides from halfmq_dedup whether a group has applied a message. Thread-safe.
//
// Without a business key, a message has a row for its id and one for each of its dedup ids. A business key has one row,
// which names the first topic that brought it, and one more for each further topic. SDKs of schema version 1 look only
// for the first row. A row that they wrote names no topic, and counts for all topics.
class DedupTable {
 public:
  enum class Novelty : std::uint8_t {
    fresh,
    redelivered,
    duplicate,  // Another message had its key.
  };

  DedupTable(const AttachedDatabase& attached, const Sender& sender, const DedupOptions& options)
      : attached_(attached), sender_(sender), options_(options) {}

  // The business key, or else the message's id. Throws if the key function does, or returns no valid key.
  [[nodiscard]] std::string key_of(const ReceivedMessage& message) const;

  struct Passage {
    Novelty novelty{};
    sql::Witness row;
  };
  // Opens the message's savepoint, and records the message. Throws SqlError.
  [[nodiscard]] Passage pass(SqlConnection& connection, const ReceivedMessage& message, const std::string& key) const;

  // Identifies the handling of this message. The dedup ids of what the handler publishes are derived from the result.
  [[nodiscard]] DedupIds cause_of(const ReceivedMessage& message, const std::string& key) const;

 private:
  [[nodiscard]] std::string scope_of(const ReceivedMessage& message) const;

  const AttachedDatabase& attached_;
  const Sender& sender_;
  const DedupOptions& options_;
};

}  // namespace halfmq::client
