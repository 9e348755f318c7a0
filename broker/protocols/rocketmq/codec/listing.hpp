#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "broker/core/pull/offsets.hpp"

namespace halfmq::broker::rocketmq {

// All that a client is told of a message, besides its content.
struct Listing {
  // What the client takes the message for. A retry comes from its group's retry topic.
  enum class Kind : std::uint8_t { message, retry, dead_letter, check };

  Kind kind = Kind::message;
  MessageId id;
  storage::Extent content;
  Address address{};  // A client gives this back to name the message.
  std::string topic;
  std::uint32_t queue = 0;
  std::uint64_t offset = 0;
  Time stored_at;
  std::uint32_t failed_attempts = 0;
  std::optional<Address> half;  // Set if a RocketMQ client sent it in a transaction.

  // For a retry or a dead letter: where the message itself is, and the group that has failed it.
  Address origin{};
  std::string original_topic;
  // For a retry or a dead letter, the consumer group. For a check, the producer group.
  std::string group;
  // For a dead letter: where its wire::Failure is. Once that has been read, its attempts are in `attempts_before`.
  std::optional<storage::Extent> failure;
  std::uint32_t attempts_before = 0;
  std::uint32_t checks = 0;
};

// The listing of a message that is visible in its topic. May throw NotLoaded for a dead letter.
[[nodiscard]] Listing listing_of(const State& state, const Topic& topic, const Found& found);
// Turns that into the listing of the same message at `offset` in the group's retry topic.
[[nodiscard]] Listing as_retry(Listing listing, const std::string& group, std::uint64_t offset);

// The listing of a transaction's half message.
[[nodiscard]] Listing listing_of(TxnId id, const HeldTxn& txn);

}  // namespace halfmq::broker::rocketmq
