#pragma once

#include "broker/core/admin/admin.hpp"
#include "broker/core/common/described.hpp"
#include "broker/core/produce/publisher.hpp"
#include "broker/core/pull/face.hpp"
#include "broker/state/message_location.hpp"

namespace halfmq::broker {

// Answers "where is this message?". Every call may throw a Refusal or NotLoaded.
class Tracer {
 public:
  Tracer(PullFace& core, const Admin& admin, const Publisher& publisher)
      : core_(core), state_(core.state), admin_(admin), publisher_(publisher) {}

  // The newest messages with that key, in any topic and any state. RocketMQ's offsetMsgId counts as a key.
  [[nodiscard]] wire::MessageIds find_key(std::string_view key) const;
  [[nodiscard]] Described<wire::Trace> trace(MessageId id) const;

 private:
  [[nodiscard]] std::optional<MessageId> with_offset_id(std::string_view text) const;
  [[nodiscard]] std::optional<TxnId> holder_of_waiting(MessageId id, Address pending) const;
  [[nodiscard]] wire::Trace::Group describe(const Group& group, const MessageLocation& found) const;
  [[nodiscard]] wire::Trace::Standing standing(const Group& group, const Progress& progress,
                                               const MessageLocation& found) const;
  [[nodiscard]] std::optional<Address> holder_in(const Group& group, const MessageLocation& found) const;

  PullFace& core_;
  const State& state_;
  const Admin& admin_;
  const Publisher& publisher_;
  mutable TxnId last_holder_;  // Saves searching the open transactions for each message that waits for the same one.
};

}  // namespace halfmq::broker
