#pragma once

#include <array>
#include <optional>
#include <vector>

#include "broker/state/base/refusal.hpp"
#include "broker/state/base/rows.hpp"
#include "broker/state/base/types.hpp"
#include "storage/index/pages.hpp"
#include "storage/index/postings.hpp"

namespace halfmq::broker {

// Leads from a key to its messages, and from each address that a message has had to the next:
//
//   key -> id -> half -> pending -> its topic -> dead letters -> redriven or purged
//
// These links serve lookups and operators' requests. It also keeps each group's notes on attempts and duplicates. Each
// read may throw NotLoaded.
class MessageIndex {
 public:
  // The forwarding address of a message that was cancelled or purged.
  static constexpr Address kNowhere{};

  void add_key(Digest key, const MessageId& id) { keys_.add(raw(key), id); }
  [[nodiscard]] std::vector<MessageId> with_key(Digest key) const { return loaded(keys_.find(raw(key))); }

  // with_key() gives only the newest messages. This reads them all, page by page.
  [[nodiscard]] storage::Postings<MessageId>::Page page_with_key(Digest key, const std::string& cursor) const {
    return loaded(keys_.page(raw(key), cursor));
  }

  // Notes a RocketMQ half that a check or an operator has committed, under the digest of its alias.
  void note_checked_commit(Digest alias, TxnId id) {
    for (const Digest key : {alias, kAnyAlias}) add_key(key, {id, 0});
  }
  [[nodiscard]] std::optional<TxnId> last_checked_commit(Digest alias = kAnyAlias) const {
    const std::vector<MessageId> noted = with_key(alias);
    return noted.empty() ? std::nullopt : std::optional(noted.front().transaction);
  }

  void forward(Address from, Address to) { forwards_.put({raw(queue_of(from)), offset_of(from)}, to); }
  // Nothing if the message is still at `from`.
  [[nodiscard]] std::optional<Address> forward_of(Address from) const {
    const auto [to, loading] = forwards_.find({raw(queue_of(from)), offset_of(from)});
    if (loading) throw NotLoaded();
    return to;
  }

  // A half message that is rolled back goes nowhere, so its link is free to say which topic it was meant for.
  void note_discarded(Address half, TopicId topic) { forward(half, address_of(QueueNumber{raw(topic)}, 0)); }
  [[nodiscard]] TopicId topic_of_discarded(Address half) const {
    return TopicId{raw(queue_of(forward_of(half).value_or(kNowhere)))};
  }

  void add_letter(Address origin, Address letter) { letters_.add(letter_key(origin, queue_of(letter)), letter); }
  // The dead letters of the message at `origin` in one group's dead-letter queue, newest first.
  [[nodiscard]] std::vector<Address> letters_of(Address origin, QueueNumber queue) const {
    return loaded(letters_.find(letter_key(origin, queue)));
  }

  // Progress forgets a message's attempts once the message is settled, but a consumer can still send it back after
  // that. So the count is kept here too.
  void note_attempts(GroupId group, Address address, std::uint32_t attempts) {
    attempts_.add(attempt_key(group, address), attempts);
  }
  [[nodiscard]] std::uint32_t attempts_of(GroupId group, Address address) const {
    const auto noted = loaded(attempts_.find(attempt_key(group, address)));
    return noted.empty() ? 0 : noted.front();
  }

  // Notes that the group acknowledged the message without handling it, because another had the same dedup key.
  void note_duplicate(GroupId group, Address address) { attempts_.add(~attempt_key(group, address), 0); }
  [[nodiscard]] bool is_duplicate(GroupId group, Address address) const {
    return !loaded(attempts_.find(~attempt_key(group, address))).empty();
  }

  [[nodiscard]] std::size_t unsaved_rows() const {
    return keys_.unsaved_values() + letters_.unsaved_values() + attempts_.unsaved_values();
  }
  [[nodiscard]] std::array<storage::CachedTable*, 4> tables() { return {&keys_, &forwards_, &letters_, &attempts_}; }

 private:
  static constexpr Digest kAnyAlias{1};

  static std::uint64_t letter_key(Address origin, QueueNumber queue) {
    return storage::crc64(storage::row_key(kLetterPostings, {raw(origin), raw(queue)}));
  }

  static std::uint64_t attempt_key(GroupId group, Address address) {
    return storage::crc64(storage::row_key(kAttemptPostings, {raw(group), raw(address)}));
  }

  storage::Postings<MessageId> keys_{kKeyPostings};
  storage::PagedTable<Address> forwards_{kForwardPages};
  storage::Postings<Address> letters_{kLetterPostings};
  storage::Postings<std::uint32_t> attempts_{kAttemptPostings};
};

}  // namespace halfmq::broker
