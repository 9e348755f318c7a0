#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "halfmq/message.hpp"

namespace halfmq {

enum class TransactionState : std::uint8_t {
  prepared = 1,
  presumed_rolled_back,  // A checker answered roll_back. A late commit still wins; no other outcome ever changes.
  committed,
  rolled_back,
};

enum class DecidedBy : std::uint8_t { nobody, producer, human, checker, coordinator };

[[nodiscard]] std::string_view to_string(TransactionState state);
[[nodiscard]] std::string_view to_string(DecidedBy decider);

struct TransactionInfo {
  TransactionId id;
  TransactionState state = TransactionState::prepared;
  bool stuck = false;  // Open for too long. It is still being checked.
  std::uint32_t messages = 0;
  std::uint32_t checks = 0;              // A broker's restart resets the count of an open transaction.
  std::optional<Timestamp> prepared_at;  // None if it was rolled back before it arrived.
  std::optional<Timestamp> decided_at;
  DecidedBy decided_by = DecidedBy::nobody;

  // These fields are empty once the outcome is final.
  std::string group;
  std::string checker;
  std::vector<std::string> topics;
  std::uint32_t checkers = 0;  // The connected producers that could be asked about it.

  // Whether `transact`, a handler or a step has prepared it, so that its database knows the outcome.
  [[nodiscard]] bool has_database() const { return checker.starts_with("database:"); }
};

}  // namespace halfmq
