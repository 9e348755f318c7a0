#pragma once

#include <map>
#include <set>
#include <string>

#include "broker/state/effects.hpp"
#include "broker/state/tables/groups.hpp"

namespace halfmq::broker {

// Counts how often a group's offsets in one topic were changed without its pull consumers knowing. A consumer that last
// heard of an earlier epoch reports offsets that no longer mean anything.
struct OffsetEpoch {
  std::set<QueueNumber> unstarted;  // The queues of a new group in which its consumer may still choose where to start.
  std::set<QueueNumber> taken_up;   // The queues whose offset some consumer has learnt in the present epoch.
  std::uint64_t topic_moves = 0;
  std::map<QueueNumber, std::uint64_t> queue_moves;

  [[nodiscard]] std::uint64_t moves_in(QueueNumber queue) const {
    const auto found = queue_moves.find(queue);
    return topic_moves + (found != queue_moves.end() ? found->second : 0);
  }
  void moved() {
    ++topic_moves;
    unstarted.clear();
    taken_up.clear();
  }
  void moved(QueueNumber queue) {
    ++queue_moves[queue];
    unstarted.erase(queue);
    taken_up.erase(queue);
  }
};

// The epochs of all groups. They are not stored: after a restart, Progress::moved_queues says which moves no consumer
// has learnt of.
class OffsetEpochs {
 public:
  // The reference is valid for as long as the group has progress in the topic.
  [[nodiscard]] OffsetEpoch& of(const Group& group, TopicId topic) { return epochs_[{group.name, topic}]; }

  void react_to(const Effects& effects) {
    for (const auto& [progress, queue] : effects.moved_offsets) epochs_[{progress.group, progress.topic}].moved(queue);
    for (const auto& [group, topic] : effects.ended_progress) epochs_.erase({group, topic});
  }

 private:
  std::map<std::pair<std::string, TopicId>, OffsetEpoch> epochs_;
};

}  // namespace halfmq::broker
