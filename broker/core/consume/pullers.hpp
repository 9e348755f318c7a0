#pragma once

#include <algorithm>
#include <set>
#include <string>

#include "broker/state/tables/groups.hpp"

namespace halfmq::broker {

// Registers the pull consumers, which ask for messages by offset rather than being handed them. While one is
// registered, neither its group nor its topic can be deleted.
class Pullers {
 public:
  // Within this time of a broker restart, every live pull consumer has been heard from, and old locks have run out.
  static constexpr Duration kTimeToReturn = std::chrono::seconds(35);
  // The topic under which a consumer is registered when it reads the group's retry queue.
  static constexpr TopicId kNoTopic{};

  [[nodiscard]] Registration add(const Group& group, TopicId topic) {
    return {nullptr, [this, entry = entries_.emplace(group.name, topic)](void*) { entries_.erase(entry); }};
  }

  [[nodiscard]] std::size_t count(const Group& group, TopicId topic) const {
    return entries_.count({group.name, topic});
  }

  [[nodiscard]] bool any_in(const Group& group) const {
    const auto entry = entries_.lower_bound({group.name, kNoTopic});
    return entry != entries_.end() && entry->first == group.name;
  }

  // The name of a group that reads the topic, or null.
  [[nodiscard]] const std::string* any_reader_of(TopicId topic) const {
    const auto entry = std::ranges::find(entries_, topic, &Entry::second);
    return entry == entries_.end() ? nullptr : &entry->first;
  }

 private:
  using Entry = std::pair<std::string, TopicId>;

  std::multiset<Entry> entries_;
};

}  // namespace halfmq::broker
