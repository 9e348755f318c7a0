#pragma once

#include <algorithm>
#include <set>
#include <string>

#include "broker/state/tables/groups.hpp"

namespace halfmq::broker {

// The consumers that ask for messages by offset, rather than being handed them. While one is seated, neither its group
// nor its topic can be deleted.
class Pullers {
 public:
  // After a restart of the broker, a live one is heard from within this time, and its old locks have run out.
  static constexpr Duration kTimeToReturn = std::chrono::seconds(35);
  // The seat of one that reads only what its group has set aside.
  static constexpr TopicId kNoTopic{};

  [[nodiscard]] Registration seat(const Group& group, TopicId topic) {
    return {nullptr, [this, seat = seats_.emplace(group.name, topic)](void*) { seats_.erase(seat); }};
  }

  [[nodiscard]] std::size_t count(const Group& group, TopicId topic) const { return seats_.count({group.name, topic}); }

  [[nodiscard]] bool any_in(const Group& group) const {
    const auto seat = seats_.lower_bound({group.name, kNoTopic});
    return seat != seats_.end() && seat->first == group.name;
  }

  // The name of a group that reads the topic, or null.
  [[nodiscard]] const std::string* any_reader_of(TopicId topic) const {
    const auto seat = std::ranges::find(seats_, topic, &Seat::second);
    return seat == seats_.end() ? nullptr : &seat->first;
  }

 private:
  using Seat = std::pair<std::string, TopicId>;

  std::multiset<Seat> seats_;
};

}  // namespace halfmq::broker
