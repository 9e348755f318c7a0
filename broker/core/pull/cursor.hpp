#pragma once

#include <map>
#include <optional>

#include "broker/core/pull/face.hpp"

namespace halfmq::broker {

// What one connection knows of its group's offsets in one topic.
//
// A committed offset comes with no proof that its sender still owns the queue, or has heard of a rewind. So an offset
// moves the group back only if it is below the last one from this connection. And it is ignored while the connection is
// out of step: from when the group's offset is moved until the client has adopted the new one.
class Cursor {
 public:
  // Throws a Refusal if the group has members that the Dispatcher serves.
  Cursor(PullFace& core, const Group& group, const Topic& topic);

  [[nodiscard]] const Group& group() const { return group_; }
  [[nodiscard]] const Progress& progress() const { return *progress_; }

  void set_filter(const record::Terms& filter);

  // The group's offset, for the client to start from. Nothing if the group is new, and the client is to choose by its
  // own setting. May throw NotLoaded.
  [[nodiscard]] std::optional<Address> start(const Queue& queue, bool client_has_a_time, Time now);

  // The kind of consumer that reports an offset. A push consumer never means to go back. A pull consumer that is alone
  // in its group cannot be a former owner of the queue, so even its first report may move the group back.
  enum class Reporter : std::uint8_t { pushed_to, pulling, pulling_alone };
  // False if the offset is ignored.
  bool commit(const Queue& queue, Address offset, Reporter reporter);

  // False if the client has to go to offset() instead.
  [[nodiscard]] bool may_read_from(const Queue& queue, Address from);
  [[nodiscard]] Address offset(const Queue& queue);
  // If the client has not been told of a move in `queue`, returns the offsets of all queues whose moves it has not been
  // told of, and marks them as told. Otherwise returns none.
  [[nodiscard]] std::vector<Address> take_untold(const Queue& queue);

 private:
  // The connection's position in one queue.
  struct Place {
    Address offset{};                    // Never above the group's, unless another connection has moved that back.
    std::optional<std::uint64_t> moves;  // The queue's epoch when the client was last in step.
    std::optional<std::uint64_t> told;   // The queue's epoch when the client was last sent its new offset.
    std::optional<Address> last_reported;
    // The offset from before a move. A lite pull consumer keeps reporting it until it has got further.
    std::optional<Address> outdated;
    bool client_chooses = false;
  };

  Place& place_in(const Queue& queue);
  void take_up(const Queue& queue, Address offset);

  PullFace& core_;
  const Group& group_;
  const Topic& topic_;
  Registration registration_;
  OffsetEpoch* epoch_ = nullptr;
  const Progress* progress_ = nullptr;
  std::optional<std::string> filter_;
  std::map<QueueNumber, Place> places_;
};

}  // namespace halfmq::broker
