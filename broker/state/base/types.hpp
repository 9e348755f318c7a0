// The core's vocabulary: time, ids and addresses.
#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <boost/container_hash/hash.hpp>
#include <chrono>
#include <compare>
#include <cstdint>
#include <memory>
#include <string>

#include "proto/text.hpp"
#include "proto/wire.pb.h"
#include "storage/fs/position.hpp"

namespace halfmq::broker {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

inline constexpr Time kNever = Time::max();

// The clock that a time refers to: the wall clock, or the broker's own, which is never set. See Host.
enum class Clock : std::uint16_t { wall, own };  // NOLINT(performance-enum-size): an Entry may have no padding.

[[nodiscard]] constexpr Time time_at(std::int64_t unix_ms) { return Time{Duration{unix_ms}}; }
[[nodiscard]] constexpr std::int64_t unix_ms(Time time) { return time.time_since_epoch().count(); }
[[nodiscard]] constexpr Duration millis(std::uint64_t count) { return Duration{static_cast<Duration::rep>(count)}; }
[[nodiscard]] constexpr std::uint64_t to_millis(Duration duration) {
  return static_cast<std::uint64_t>(duration.count());
}

// The broker issues producer instance ids and group ids. None repeats, even after the data directory is wiped.
enum class InstanceId : std::uint64_t {};
enum class GroupId : std::uint64_t {};

// Numbers the workflows in the order in which they start. Unlike a workflow's id, a serial is never reused.
enum class Serial : std::uint64_t {};

// Chosen by a consumer, at random.
enum class ConsumerId : std::uint64_t {};

// The hash that stands for a tag, a key or an ordering key in the index. Zero means that there is none.
enum class Digest : std::uint64_t {};

[[nodiscard]] inline Digest digest_of(std::string_view text, std::uint64_t seed = 0) {
  return Digest{text.empty() ? 0 : std::max<std::uint64_t>(storage::crc64(text, seed), 1)};
}

// Queue numbers are never reused. A topic's id is the number of its first queue.
enum class QueueNumber : std::uint32_t {};
enum class TopicId : std::uint32_t {};

// Which of its topic's queues a sender wants, counted from 1.
enum class QueueChoice : std::uint16_t {};
inline constexpr QueueChoice kAnyQueue{};
[[nodiscard]] constexpr QueueChoice queue_choice(std::uint64_t number) {
  return QueueChoice{static_cast<std::uint16_t>(number)};
}

// A handle that undoes a registration when its last copy is destroyed.
using Registration = std::shared_ptr<void>;

// Disk space is counted in blocks. A message is charged for its content, and for the records and rows around it.
inline constexpr std::uint64_t kBlockBytes = 128;
[[nodiscard]] constexpr std::uint16_t blocks_of(std::size_t content_bytes) {
  return static_cast<std::uint16_t>(content_bytes / kBlockBytes + 2);
}

// The digests by which a message can be looked up: those of its keys, and that of its birth id if it has one.
[[nodiscard]] inline auto lookup_keys(const wire::Content& content, bool may_be_delayed) {
  boost::container::small_vector<Digest, 4> keys;
  for (const std::string& key : content.keys()) keys.push_back(digest_of(key));
  if (!content.birth().id().empty()) keys.push_back(digest_of(content.birth().id()));
  // A RocketMQ client that recalls a message means the copies that its retries have stored too.
  if (may_be_delayed && content.has_birth() && !content.dedup_ids().empty())
    keys.push_back(digest_of(*content.dedup_ids().rbegin()));
  return keys;
}

// A message's place: a queue number and a dense offset, packed into the 63 bits that RocketMQ clients carry.
enum class Address : std::uint64_t {};

inline constexpr unsigned kOffsetBits = 42;
inline constexpr std::uint64_t kOffsetLimit = std::uint64_t{1} << kOffsetBits;
inline constexpr std::uint32_t kQueueNumberLimit = std::uint32_t{1} << (63 - kOffsetBits);

// Two system queues come first. The half queue has the half messages, and the pending queue has the committed messages
// that are not visible yet. They serve all topics, so each has 512 queue numbers for its offsets to overflow into.
inline constexpr QueueNumber kHalfQueue{0};
inline constexpr QueueNumber kPendingQueue{512};
inline constexpr QueueNumber kFirstUserQueue{1024};

[[nodiscard]] constexpr Address address_of(QueueNumber queue, std::uint64_t offset) {
  return Address{(std::uint64_t{raw(queue)} << kOffsetBits) + offset};
}
[[nodiscard]] constexpr QueueNumber queue_of(Address address) {
  return QueueNumber{static_cast<std::uint32_t>(raw(address) >> kOffsetBits)};
}
[[nodiscard]] constexpr std::uint64_t offset_of(Address address) { return raw(address) % kOffsetLimit; }
[[nodiscard]] constexpr Address after(Address address, std::uint64_t steps = 1) {
  return Address{raw(address) + steps};
}
[[nodiscard]] constexpr bool is_half(Address address) { return queue_of(address) < kPendingQueue; }
[[nodiscard]] constexpr bool is_pending(Address address) {
  return !is_half(address) && queue_of(address) < kFirstUserQueue;
}

// Identifies a send or a half transaction. The producer assigns the sequence, so that a resent request is recognised.
struct TxnId {
  InstanceId instance{};
  std::uint64_t sequence = 0;

  [[nodiscard]] static TxnId from(const wire::TransactionId& id) { return {InstanceId{id.instance()}, id.sequence()}; }
  void copy_to(wire::TransactionId& id) const {
    id.set_instance(raw(instance));
    id.set_sequence(sequence);
  }
  [[nodiscard]] std::string text() const { return wire::format_id(raw(instance), sequence); }

  friend auto operator<=>(const TxnId&, const TxnId&) = default;
  friend std::size_t hash_value(const TxnId& id) { return boost::hash_value(std::pair(raw(id.instance), id.sequence)); }
};

struct MessageId {
  TxnId transaction;
  std::uint64_t index = 0;

  [[nodiscard]] static MessageId from(const wire::MessageId& id) { return {TxnId::from(id.transaction()), id.index()}; }
  // A transaction's id stands for its first message.
  [[nodiscard]] static std::optional<MessageId> parse(std::string_view text) {
    const auto id = wire::parse_id(text);
    if (!id) return std::nullopt;
    return MessageId{{InstanceId{id->instance}, id->sequence}, id->index.value_or(0)};
  }
  void copy_to(wire::MessageId& id) const {
    transaction.copy_to(*id.mutable_transaction());
    id.set_index(static_cast<std::uint32_t>(index));
  }
  [[nodiscard]] std::string text() const { return transaction.text() + "." + std::to_string(index); }

  friend bool operator==(const MessageId&, const MessageId&) = default;
};

// A committed message in the pending queue, with everything that is needed to make it visible.
struct Pending {
  Address address{};
  Digest ordering{};
  TopicId topic{};
  QueueChoice queue{};
  std::uint16_t blocks = 0;
};

}  // namespace halfmq::broker
