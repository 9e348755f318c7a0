#pragma once

#include <map>
#include <optional>

#include "broker/core/pull/face.hpp"

namespace halfmq::broker {

// What one connection knows of its group's offsets in one topic.
//
// A committed offset comes with no proof that its sender still has the queue, or has heard of a rewind. So it moves
// the group back only if it is below this connection's own last one, and counts for nothing while the connection is
// out of step: from when the group has been moved, until the client has taken up the new offset.
class Cursor {
 public:
  // Throws a Refusal if the group has the other kind of consumer.
  Cursor(PullFace& core, const Group& group, const Topic& topic);

  [[nodiscard]] const Group& group() const { return group_; }
  [[nodiscard]] const Progress& progress() const { return *progress_; }

  void set_filter(const record::Terms& filter);

  // The group's offset, for the client to start from. Nothing if the group is new, and the client is to choose by its
  // own setting. May throw NotLoaded.
  [[nodiscard]] std::optional<Address> start(const Queue& queue, bool client_has_a_time, Time now);

  // Who reports an offset. One that is pushed to never means to go back. Of the others, the group's only member cannot
  // be a former owner.
  enum class Reporter : std::uint8_t { pushed_to, pulling, pulling_alone };
  // False if the offset is ignored.
  bool commit(const Queue& queue, Address offset, Reporter reporter);

  // False if the client has to go to offset() instead.
  [[nodiscard]] bool may_read_from(const Queue& queue, Address from);
  [[nodiscard]] Address offset(const Queue& queue);
  // If the client has not been told that the group has moved in this queue: the offsets of all queues that it has not
  // been told of, which it then counts as having been. Otherwise none.
  [[nodiscard]] std::vector<Address> take_untold(const Queue& queue);

 private:
  struct Place {
    Address offset{};                    // Never above the group's, unless another connection has moved that back.
    std::optional<std::uint64_t> moves;  // Of the group, when it was last in step.
    std::optional<std::uint64_t> told;   // Of the group's moves, when the client was last sent its new offset.
    std::optional<Address> last_reported;
    std::optional<Address> outdated;  // A lite pull consumer goes on reporting this until it has got further.
    bool client_chooses = false;
  };

  Place& place_in(const Queue& queue);
  void take_up(const Queue& queue, Address offset);

  PullFace& core_;
  const Group& group_;
  const Topic& topic_;
  Registration seat_;
  OffsetEpoch& epoch_;
  const Progress* progress_ = nullptr;
  std::optional<std::string> filter_;
  std::map<QueueNumber, Place> places_;
};

}  // namespace halfmq::broker
