#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace halfmq {

using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

// The two ends of a topic, for where a group starts or is moved to.
inline constexpr Timestamp kOldest{};
inline constexpr Timestamp kNewest = Timestamp::max();

// The property for a W3C trace context. What a handler publishes through its Outbox inherits it.
inline constexpr const char* kTraceParent = "traceparent";

struct Message {
  std::string topic{};  // Created on first use. Up to 127 of: ASCII letters, digits and . _ - : % |
  std::string body{};   // Any bytes, up to 4 MiB.

  // These four fields hold UTF-8 text, up to 64 KiB together.
  std::string tag{};
  std::vector<std::string> keys{};  // For looking the message up with Admin::find().
  std::string ordering_key{};       // Messages of a topic that share one are handled one at a time, in order.
  std::map<std::string, std::string> properties{};

  // Set at most one of these, up to 366 days ahead. A delay counts from the commit, on the broker's clock.
  std::chrono::milliseconds delay{};
  std::optional<Timestamp> deliver_at{};

  friend bool operator==(const Message&, const Message&) = default;
};

// Names a half transaction, or a plain send. No two are alike, even after a broker's data has been wiped.
struct TransactionId {
  std::uint64_t instance = 0;  // The producer's instance id, which the broker assigns.
  std::uint64_t sequence = 0;

  // Reads what to_string() wrote.
  [[nodiscard]] static std::optional<TransactionId> parse(std::string_view text);
  friend auto operator<=>(const TransactionId&, const TransactionId&) = default;
};

// A message keeps its id through redeliveries, and as a dead letter.
struct MessageId {
  TransactionId transaction;
  std::uint32_t index = 0;

  // Reads what to_string() wrote. A transaction's id alone names its first message.
  [[nodiscard]] static std::optional<MessageId> parse(std::string_view text);
  friend auto operator<=>(const MessageId&, const MessageId&) = default;
};

// Such as "6a1f03c2be4d1c07-42", and "6a1f03c2be4d1c07-42.0" for that transaction's first message.
[[nodiscard]] std::string to_string(const TransactionId& id);
[[nodiscard]] std::string to_string(const MessageId& id);

}  // namespace halfmq
