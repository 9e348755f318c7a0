#pragma once

#include <string>
#include <vector>

#include "broker/core/faces.hpp"
#include "broker/core/produce/own_ids.hpp"
#include "broker/protocols/rocketmq/codec/incoming.hpp"
#include "broker/protocols/rocketmq/codec/recall_handle.hpp"
#include "broker/protocols/rocketmq/common/members.hpp"

namespace halfmq::broker::rocketmq {

// Passes the sends, verdicts and recalls of all RocketMQ connections to the core. Every call may throw a Refusal or
// NotLoaded.
class SendHandler {
 public:
  struct Sent {
    TxnId id;
    std::vector<Address> addresses;
    std::uint32_t queue = 0;
    std::string client_id;      // Of the first message.
    std::string recall_handle;  // Only for one message that is delayed.
  };
  // What a verdict says about the half message that it is for.
  struct Named {
    std::string_view checker;
    std::string_view group;
    std::string_view client_id;
  };

  SendHandler(ProduceFace& core, const Members& members) : core_(core), members_(members) {}

  // `client` is the sender's id, if that is known.
  [[nodiscard]] Sent send(Incoming incoming, std::string_view client);
  // Refuses a verdict that is not meant for this transaction. If the broker's data was wiped, an address that a client
  // names may have belonged to another.
  void end_transaction(std::optional<TxnId> id, const Named& named, std::optional<bool> has_committed, Decider decider);
  // Also recalls the copies that a retried send has left.
  void recall(const RecallHandle& handle);

 private:
  void store(Incoming& incoming, Work work, Sent& sent);
  void store_half(Incoming& incoming, Work work, Sent& sent);

  ProduceFace& core_;
  const Members& members_;
  OwnIds plain_sends_{core_.state, core_.publisher, core_.producer_expiry};
};

}  // namespace halfmq::broker::rocketmq
