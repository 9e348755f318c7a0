#pragma once

#include <boost/container/small_vector.hpp>
#include <optional>
#include <string>
#include <vector>

#include "broker/state/base/types.hpp"

namespace halfmq::broker {

// The changes made by one record that the leader has to react to. A replica that does not lead ignores them.
struct Effects {
  struct GroupInTopic {
    std::string group;
    TopicId topic{};
  };
  struct MovedOffset {
    GroupInTopic progress;
    QueueNumber queue{};
  };

  // The topics that have new messages. A topic may be listed more than once.
  boost::container::small_vector<TopicId, 2> grown_topics;
  // An operator has configured, moved or redriven a group, or limited a topic.
  bool is_changed_by_operator = false;
  // Messages of this group have been reopened or unblocked, or its settings have changed.
  std::optional<GroupId> reopened_group;
  // The log's start has moved forward, so messages that are still needed may have new positions.
  bool is_trimmed = false;
  std::vector<MovedOffset> moved_offsets;    // The offsets that an operator has moved.
  std::vector<GroupInTopic> ended_progress;  // The group has left the topic, or one of the two has been deleted.
};

}  // namespace halfmq::broker
