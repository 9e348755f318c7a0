#pragma once

#include <deque>
#include <string>

#include "proto/record.pb.h"

namespace halfmq::broker {

// Caches the snapshot encoding of each topic or group. Encoding tens of thousands at once would stall the event loop,
// so the items that have changed are encoded ahead of time, a batch at a time.
//
// An item has a mutable string `encoded`, which is empty while it is out of date.
template <class Item, void (*Encode)(const Item&, record::Snapshot&)>
class SnapshotCache {
 public:
  void added(const Item& item) { stale_.push_back(item.name); }
  Item& changing(Item& item) {
    if (!item.encoded.empty()) stale_.push_back(item.name);
    item.encoded.clear();
    return item;
  }

  // Encodes one batch of out-of-date items, if more than a batch is waiting.
  template <class ByName>
  void catch_up(const ByName& items) const {
    constexpr std::size_t kAtOnce = 2048;
    for (std::size_t done = 0; done < kAtOnce && stale_.size() > kAtOnce; ++done, stale_.pop_front()) {
      if (const auto item = items.find(stale_.front()); item != items.end()) encode(item->second);
    }
  }

  // Appends every item to an encoded snapshot. This works because Protobuf merges concatenated messages.
  template <class ByName>
  void append_all(const ByName& items, std::string& snapshot) const {
    stale_.clear();
    for (const auto& [name, item] : items) snapshot += encode(item);
  }

 private:
  const std::string& encode(const Item& item) const {
    if (!item.encoded.empty()) return item.encoded;
    scratch_.Clear();
    Encode(item, scratch_);
    std::ignore = scratch_.SerializeToString(&item.encoded);
    return item.encoded;
  }

  mutable std::deque<std::string> stale_;
  mutable record::Snapshot scratch_;
};

}  // namespace halfmq::broker
