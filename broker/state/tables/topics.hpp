#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/state/base/address_set.hpp"
#include "broker/state/base/pins.hpp"
#include "broker/state/base/rows.hpp"
#include "broker/state/base/snapshot_cache.hpp"
#include "broker/state/base/types.hpp"
#include "proto/record.pb.h"
#include "storage/index/pages.hpp"

namespace halfmq::broker {

inline constexpr std::string_view kHalfTopic = "RMQ_SYS_TRANS_HALF_TOPIC";
inline constexpr std::string_view kDeadLetterPrefix = "%DLQ%";
// No topic has this prefix. RocketMQ clients use it to ask for their retries.
inline constexpr std::string_view kRetryPrefix = "%RETRY%";

// The index's entry for a committed message. A commit does not copy the bytes: `content` points to them in the log.
//
// The entry of a dead letter, or of a message that was pending, stores only its size, ordinal, times and `origin`. The
// origin is the address of the entry that has the rest. A dead letter's own content is its wire::Failure.
struct Entry {
  storage::Extent content;
  TxnId transaction;
  std::uint16_t index = 0;  // Within its transaction.
  std::uint16_t blocks = 0;
  QueueChoice queue{};  // Used for a pending message.
  Clock clock{};        // The clock by which a delayed message is due.
  std::array<std::uint16_t, 2> padding{};
  TopicId destination{};  // Used for a pending message.
  Digest ordering{};
  Digest tag{};
  std::uint64_t ordinal = 0;  // How many messages its topic had before it. This orders messages across queues.
  Time visible_at;            // For a pending message: when it is due, if it is delayed.
  Duration uptime{};          // When it became visible.
  Address origin{};

  [[nodiscard]] MessageId id() const { return {transaction, index}; }
  // `visible_at` in wall-clock time. `skew` is how far the broker's clock is ahead of the wall clock.
  [[nodiscard]] Time wall_time(Duration skew) const { return clock == Clock::own ? visible_at - skew : visible_at; }
};

struct Queue {
  QueueNumber number{};
  std::uint64_t size = 0;

  [[nodiscard]] Address begin() const { return address_of(number, 0); }
  [[nodiscard]] Address end() const { return address_of(number, size); }
};

struct Topic {
  std::string name;
  std::vector<Queue> queues;
  std::uint64_t size = 0;     // The sum of its queues' sizes.
  std::uint64_t pending = 0;  // How many of its messages are in the pending queue.
  // Queues added after creation. Ordering keys never map to these, so no key changes its queue.
  std::uint32_t added_queues = 0;
  std::uint64_t blocks = 0;  // The space taken by the messages in its queues that are not gone.
  std::uint64_t pending_blocks = 0;
  wire::TopicLimits limits;
  AddressSet gone;  // Expired messages, and dead letters that were redriven or purged.
  Pins origins;     // The messages that this topic's remaining dead letters refer to.

  mutable std::string encoded;

  [[nodiscard]] TopicId id() const { return TopicId{raw(queues.front().number)}; }
  [[nodiscard]] std::uint32_t index_of(QueueNumber queue) const {
    return static_cast<std::uint32_t>(std::ranges::lower_bound(queues, queue, {}, &Queue::number) - queues.begin());
  }
  [[nodiscard]] std::uint64_t kept() const { return size - gone.size(); }
  // `first` and `end` must be in the same queue.
  [[nodiscard]] std::uint64_t kept(Address first, Address end) const {
    return raw(end) - raw(first) - (gone.count_below(end) - gone.count_below(first));
  }
  [[nodiscard]] bool holds_dead_letters() const { return name.starts_with(kDeadLetterPrefix); }
};

void encode_topic(const Topic& topic, record::Snapshot& snapshot);

// The topics and the entries of their queues. A reference to a topic is valid until the topic is removed. A reference
// to a queue is also invalidated when its topic is widened.
class Topics {
 public:
  using ByName = std::map<std::string, Topic, std::less<>>;

  [[nodiscard]] const ByName& all() const { return by_name_; }
  [[nodiscard]] const Topic* find(std::string_view name) const;
  [[nodiscard]] const Topic& at(TopicId id) const { return *places_.at(QueueNumber{raw(id)}).topic; }
  [[nodiscard]] const Topic* find(TopicId id) const { return owner_of(QueueNumber{raw(id)}); }
  [[nodiscard]] const Topic* owner_of(QueueNumber queue) const;
  [[nodiscard]] Address next_pending_address() const { return address_of(kPendingQueue, pending_stored_); }
  [[nodiscard]] QueueNumber next_queue_number() const { return next_queue_number_; }

  // Null unless a message has been appended at `address`.
  [[nodiscard]] const Topic* owner_of(Address address) const;

  // The message at `address`, which must have been appended and not be gone. Nothing while its page is being loaded.
  [[nodiscard]] std::optional<Entry> entry(Address address) const;
  // Like entry(), but returns the entry as it is stored, without following its origin.
  [[nodiscard]] std::optional<Entry> stored_entry(Address address) const;

  // Like entry(), for an address that may be long gone. Returns nothing if the index lacks it. May throw NotLoaded.
  [[nodiscard]] std::optional<Entry> entry_if_kept(Address address) const;

  [[nodiscard]] const AddressSet& pinned() const { return pinned_.addresses(); }
  [[nodiscard]] std::uint64_t pending_blocks() const { return pending_blocks_; }
  [[nodiscard]] std::uint64_t blocks() const { return visible_blocks_ + pending_blocks_; }

  void add(const record::Topic& topic);
  void limit(const wire::LimitTopic& limited) {
    snapshot_cache_.changing(by_name_.at(limited.name())).limits = limited.limits();
  }
  void widen(const record::Topic& more);
  void remove(std::string_view name);

  // Makes a message visible at `address`, the end of its queue, and gives it its ordinal.
  TopicId append(Address address, Entry entry);

  // add_pending() appends a message to the pending queue. end_pending() accounts for one that leaves it, whose topic
  // may have been deleted.
  void add_pending(Address address, const Entry& entry);
  void end_pending(TopicId id, std::uint16_t blocks);

  TopicId append_letter(Address address, Entry entry);
  void withdraw(Address dead_letter, Address origin);
  void expire(TopicId id, const AddressSet& addresses, std::uint64_t blocks);
  void leave_gap(Address first, Address end);
  // Overwrites the entry at `address`.
  void replace(Address address, const Entry& entry);

  // Appends to an encoded record::Snapshot.
  void add_to_snapshot(std::string& encoded) const;
  void encode_ahead() const { snapshot_cache_.catch_up(by_name_); }
  void restore(const record::Snapshot& snapshot);
  void catch_up(const record::Snapshot& snapshot);
  [[nodiscard]] storage::Pages& pages() { return entries_; }

 private:
  struct Place {
    Topic* topic;
    Queue* queue;
  };

  // Every change of a topic goes through this or through `snapshot_cache_`.
  [[nodiscard]] Place changing(QueueNumber queue) {
    const Place place = places_.at(queue);
    snapshot_cache_.changing(*place.topic);
    return place;
  }
  void add_queues(Topic& topic, const record::Topic& described);

  ByName by_name_;
  SnapshotCache<Topic, encode_topic> snapshot_cache_;
  // A faster `by_name_`, since every send looks up its topic.
  boost::unordered_flat_map<std::string_view, const Topic*> hashed_;
  boost::unordered_flat_map<QueueNumber, Place> places_;
  QueueNumber next_queue_number_ = kFirstUserQueue;
  std::uint64_t pending_stored_ = 0;
  std::uint64_t pending_blocks_ = 0;
  std::uint64_t visible_blocks_ = 0;
  Pins pinned_;
  storage::PagedTable<Entry> entries_{kEntryPages};
};

}  // namespace halfmq::broker
