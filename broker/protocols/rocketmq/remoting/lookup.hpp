// Finding offsets and messages. Each may throw a RemotingError, a Refusal or NotLoaded.
#pragma once

#include <deque>

#include "broker/core/faces.hpp"
#include "broker/protocols/rocketmq/remoting/replies.hpp"

namespace halfmq::broker::rocketmq {

// A queue's first offset, its end, or its offset at a time.
[[nodiscard]] Response find_offset(AdminFace& core, const Request& request);

// Finds a message by any address that it has had: half, pending or visible.
[[nodiscard]] Answer find_by_address(const ProduceFace& core, Address address);

// Finds the newest messages with a key in one topic and span of time, however many others have that key. It keeps its
// place when it throws NotLoaded, so each search needs a new one.
class KeySearch {
 public:
  [[nodiscard]] Answer run(const State& state, const Fields& fields, Time now);

 private:
  std::deque<MessageId> ahead_;
  std::optional<std::string> cursor_ = "";  // Where the key's list goes on after those. Nothing at its end.
  std::vector<MessageId> found_;
};

}  // namespace halfmq::broker::rocketmq
