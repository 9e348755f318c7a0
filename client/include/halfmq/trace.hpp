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
  waiting,  // Waits for an earlier transaction that shares an ordering key.
  visible,
  cancelled,
  deleted,  // Its topic was deleted.
  expired,
};

// Where a group stands with a visible message.
enum class Standing : std::uint8_t {
  backlog,
  in_flight,
  retrying,
  dead_letter,
  acknowledged,
  skipped,    // An operator skipped it, or the group started after it.
  filtered,   // The group's filter does not take its tag.
  purged,     // It became a dead letter, and was purged.
  settled,    // Acknowledged or filtered. A later change of the group's filter hides which.
  duplicate,  // Acknowledged without being handled, because another message had its dedup key.
};

[[nodiscard]] std::string_view to_string(MessageState state);
[[nodiscard]] std::string_view to_string(Standing standing);

struct MessageTrace {
  struct Group {
    std::string name;
    Standing standing = Standing::backlog;
    std::uint32_t failed_attempts = 0;  // Known only until the message is settled.
    std::optional<Timestamp> retry_at;
    std::string error{};  // Why its last attempt failed. A broker that has restarted since no longer knows.
    std::optional<MessageId> held_by{};  // The earlier message that it is ordered after, and waits for.
  };

  MessageId id;
  TransactionInfo transaction;
  MessageState state = MessageState::half;
  std::optional<Message> message;          // None once it is discarded or has expired.
  std::optional<Timestamp> visible_at;     // For a delayed message, this is when it is due.
  std::vector<Group> groups;               // The groups that read its topic.
  std::string topic{};                     // Also known without `message`, unless the message has expired.
  std::optional<TransactionId> held_by{};  // The undecided transaction that a waiting message waits for.
  std::string withheld{};                  // The right that a monitor lacks, and for which it gets no `message`.
};

struct DeadLetter {
  MessageId id;
  Failure failure;
  Timestamp died_at;
  bool blocks = false;  // It holds up the messages that are ordered after it.
  // Admin::read_dead_letters() gives the message, or else says why not.
  std::optional<Message> message{};
  std::string withheld{};
};

}  // namespace halfmq
