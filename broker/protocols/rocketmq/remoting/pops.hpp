#pragma once

#include <functional>
#include <string>

#include "broker/core/core.hpp"
#include "broker/protocols/rocketmq/common/receives.hpp"
#include "broker/protocols/rocketmq/remoting/replies.hpp"

namespace halfmq::broker::rocketmq {

// One connection's POP consumers, which take messages on demand from all of a topic's queues. Every call may throw a
// RemotingError or a Refusal.
class Pops {
 public:
  // `changed` and `has_room` are as for Receives.
  Pops(Core& core, Replies& replies, std::function<void()> changed, std::function<bool()> has_room)
      : core_(core.pull()),
        leases_(core.leases()),
        replies_(replies),
        receives_(core_, leases_, std::move(changed), std::move(has_room)) {}

  // Tells a consumer that leaves the choice of queues to the broker to pop from all of them.
  [[nodiscard]] static Response assignment(const std::string& topic);

  // Answers a pop from a later resume(), which returns true if some wait for the engine's progress.
  void start(const Request& request);
  [[nodiscard]] bool resume() { return receives_.resume(); }

  void acknowledge(const Fields& fields);
  // A consumer changes a message's invisible time only when it has failed the message.
  [[nodiscard]] Response fail(const Fields& fields);

  void leave_if(const std::function<bool(const Receives::Consumer&)>& has_left) {
    receives_.leave_if(has_left, Dispatcher::Parting::for_good);
  }

 private:
  [[nodiscard]] Answer answer_to(const Receives::Consumer& consumer, const Demand& demand, Receives::Received received);
  [[nodiscard]] Receipt receipt_in(const Fields& fields) const;

  PullFace& core_;
  Leases& leases_;
  Replies& replies_;
  Receives receives_;
};

}  // namespace halfmq::broker::rocketmq
