// What the broker can tell of one message.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "halfmq/delivery.hpp"
#include "halfmq/transaction_info.hpp"

namespace halfmq {

enum class MessageState : std::uint8_t {
  half,
  discarded,  // Its transaction was rolled back.
  delayed,
  waiting,  // For an earlier transaction that shares an ordering key.
  visible,
  cancelled,
  deleted,  // With its topic.
  expired,
};

// Where a group stands with a visible message.
enum class Standing : std::uint8_t {
  backlog,
  in_flight,
  retrying,
  dead_letter,
  acknowledged,
  skipped,    // By an operator, or because the group started later.
  filtered,   // The group's filter does not take its tag.
  purged,     // As a dead letter.
  settled,    // Acknowledged or filtered: the group's filter has changed since it became visible.
  duplicate,  // Acknowledged unhandled, since another message had its dedup key.
};

[[nodiscard]] std::string_view to_string(MessageState state);
[[nodiscard]] std::string_view to_string(Standing standing);

struct MessageTrace {
  struct Group {
    std::string name;
    Standing standing = Standing::backlog;
    std::uint32_t failed_attempts = 0;  // Until it is settled.
    std::optional<Timestamp> retry_at;
  };

  MessageId id;
  TransactionInfo transaction;
  MessageState state = MessageState::half;
  std::optional<Message> message;       // None once it is discarded or has expired.
  std::optional<Timestamp> visible_at;  // Of a delayed message: when it is due.
  std::vector<Group> groups;            // Those that read its topic.
};

struct DeadLetter {
  MessageId id;
  Failure failure;
  Timestamp died_at;
  bool blocks = false;  // It holds up the messages that are ordered after it.
};

}  // namespace halfmq
