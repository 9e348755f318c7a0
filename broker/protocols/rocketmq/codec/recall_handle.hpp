#pragma once

#include <string>
#include <string_view>

#include "broker/state/base/types.hpp"

namespace halfmq::broker::rocketmq {

// What a producer is given with a delayed send, and gives back to recall the message. Java's remoting client looks
// inside, so this has RocketMQ's form: "v1", the topic, the broker and two more words, in URL-safe Base64.
struct RecallHandle {
  std::string topic;
  MessageId id;
  Digest dedup_id{};  // It is the same in the copies that the client's retries have stored.
  std::string client_id;

  // Throws a Refusal unless `text` is a handle of a message in `topic`.
  [[nodiscard]] static RecallHandle decode(std::string text, std::string_view topic);
  [[nodiscard]] std::string encode() const;
};

}  // namespace halfmq::broker::rocketmq
