#pragma once

#include "broker/core/faces.hpp"
#include "broker/protocols/rocketmq/codec/incoming.hpp"

namespace halfmq::broker::rocketmq {

// Passes the sends and transaction verdicts of all RocketMQ connections to the Publisher. Every call may throw a
// RemotingError, a Refusal or NotLoaded.
class SendHandler {
 public:
  explicit SendHandler(ProduceFace& core) : core_(core) {}

  [[nodiscard]] Response send(const Request& request, Incoming incoming, const HostAddress& broker);
  void end_transaction(const Request& request);

 private:
  [[nodiscard]] const Topic& topic_for(const Fields& fields);
  [[nodiscard]] std::vector<Address> store(Incoming& incoming);
  [[nodiscard]] Address store_half(Incoming& incoming);

  ProduceFace& core_;
  OwnIds plain_sends_{core_.state, core_.publisher, core_.producer_expiry};
};

// The response to a send: the ids of its messages, their queue, and the first one's offset.
[[nodiscard]] Response receipt(const HostAddress& broker, const std::vector<Address>& addresses, std::uint32_t queue);

}  // namespace halfmq::broker::rocketmq
