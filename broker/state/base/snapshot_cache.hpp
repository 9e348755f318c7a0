#pragma once

#include <deque>
#include <string>

#include "proto/record.pb.h"

namespace halfmq::broker {

// Keeps the topics, or the groups, encoded as an snapshot has them. Encoding tens of thousands at once would stall the
// event loop, so those that have changed are encoded a few at a time.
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

  // Encodes some, if many are out of date.
  template <class ByName>
  void catch_up(const ByName& items) const {
    constexpr std::size_t kAtOnce = 2048;
    for (std::size_t done = 0; done < kAtOnce && stale_.size() > kAtOnce; ++done, stale_.pop_front()) {
      if (const auto item = items.find(stale_.front()); item != items.end()) encode(item->second);
    }
  }

  // Appends all to an encoded snapshot. Encoded messages merge when they follow each other.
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
    scratch_.SerializeToString(&item.encoded);
    return item.encoded;
  }

  mutable std::deque<std::string> stale_;
  mutable record::Snapshot scratch_;
};

}  // namespace halfmq::broker
