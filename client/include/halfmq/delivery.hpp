#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "halfmq/message.hpp"
#include "halfmq/result.hpp"

namespace halfmq {

namespace client {
class DeliverySource;
class Subscriber;

// Identifies a delivery to the broker.
struct Receipt {
  std::uint64_t group_id = 0;
  std::uint64_t address = 0;
  std::uint64_t consumer = 0;
  bool is_duplicate = false;
  bool is_overdue = false;  // It has gone back to the group while its handler ran on.
};
}  // namespace client

// Why a message became a dead letter.
struct Failure {
  std::string topic;
  std::uint32_t attempts = 0;
  std::string error;  // The last attempt's error, cut to 1 KiB.
};

// A message can arrive more than once: for instance, after a crash between handling it and acknowledging it.
struct ReceivedMessage : Message {
  MessageId id{};
  std::uint32_t attempt = 1;
  Timestamp visible_at{};
  std::optional<Failure> failure{};  // Only in a topic of dead letters.
  // Messages of a topic that share one of these were published for the same cause, and should take effect once.
  std::vector<std::string> dedup_ids{};
};

// Thrown by a handler, or passed to Delivery::fail(): the next attempt comes after `delay`, up to 366 days, in place of
// the group's back-off. This attempt counts, so the group's last one still makes a dead letter.
struct RetryAfter : std::runtime_error {
  explicit RetryAfter(std::chrono::milliseconds after, const std::string& reason = "the handler asked for a retry")
      : std::runtime_error(reason), delay(after) {}

  std::chrono::milliseconds delay;
};

// Thrown by a handler, or passed to Delivery::fail(): no retry would help, so the message becomes a dead letter now.
struct Reject : std::runtime_error {
  // What becomes of the later messages with its ordering key.
  enum class Key : std::uint8_t { as_group_says, goes_on };

  explicit Reject(const std::string& reason, Key its_key = Key::as_group_says)
      : std::runtime_error(reason), key(its_key) {}

  Key key;
};

// A message that this process holds until it is settled: by one call below, or by a producer's Batch.
// Destroying it unsettled counts as fail(). One thread uses it at a time.
class Delivery {
 public:
  Delivery(std::shared_ptr<client::DeliverySource> source, client::Receipt receipt, ReceivedMessage message)
      : source_(std::move(source)), receipt_(receipt), message_(std::move(message)) {}
  Delivery(Delivery&&) noexcept = default;
  Delivery& operator=(Delivery&& other) noexcept;
  ~Delivery();

  [[nodiscard]] const ReceivedMessage& message() const { return message_; }

  // Makes the message's trace say "duplicate" after ack() or ack_async().
  void mark_duplicate() { receipt_.is_duplicate = true; }

  // Success means that the group will not get the message again.
  Status ack();

  // Returns at once, and shares a request with other acknowledgements. Receiver::flush() reports any failure.
  void ack_async();

  // Returns at once. The broker retries the message with back-off, or makes it a dead letter after the last attempt.
  void fail(std::string_view reason);
  // Like fail() above, and follows a RetryAfter or a Reject.
  void fail(const std::exception& cause);

  // Returns at once. The group gets the message again without delay, and no attempt is counted.
  void give_back();

 private:
  friend class Batch;
  friend class client::Subscriber;

  std::shared_ptr<client::DeliverySource> source_;  // Null once the delivery is settled.
  client::Receipt receipt_;
  ReceivedMessage message_;
};

}  // namespace halfmq
