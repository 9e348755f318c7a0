#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "halfmq/message.hpp"
#include "halfmq/result.hpp"

namespace halfmq {

namespace client {
class DeliverySource;

// Identifies a delivery to the broker.
struct Receipt {
  std::uint64_t group_id = 0;
  std::uint64_t address = 0;
  std::uint64_t consumer = 0;
  bool is_duplicate = false;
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
  MessageId id;
  std::uint32_t attempt = 1;
  Timestamp visible_at;
  std::optional<Failure> failure;  // Only in a topic of dead letters.
  // Messages of a topic that share one of these were published for the same cause, and should take effect once.
  std::vector<std::string> dedup_ids;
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

  // Returns at once. The group gets the message again without delay, and no attempt is counted.
  void give_back();

 private:
  friend class Batch;

  std::shared_ptr<client::DeliverySource> source_;  // Null once the delivery is settled.
  client::Receipt receipt_;
  ReceivedMessage message_;
};

}  // namespace halfmq
