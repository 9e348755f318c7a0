// A message that a handler or a request publishes gets dedup ids derived from its cause. If a restored database does
// the work again, the messages have new message ids, but the next service still recognizes them as repeats.
#pragma once

#include <chrono>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "halfmq/message.hpp"

namespace halfmq::client {

// The ids of one piece of work, or of one message. Two that share any id count as the same.
using DedupIds = std::vector<std::string>;

// A short hash of the parts, as text.
[[nodiscard]] std::string digest_of(std::initializer_list<std::string_view> parts);

// The ids for one use of an application's key. The key may be reused for new work once its row has expired, so the ids
// depend on the time. Two uses share an id if they are within an eighth of `retention`, and never if they are seven
// eighths apart.
[[nodiscard]] DedupIds names_of_use(const std::string& key, Timestamp used_at, std::chrono::milliseconds retention);

// The ids for each message: a hash of the cause, the topic, and the number of earlier messages with that topic.
[[nodiscard]] std::vector<DedupIds> dedup_ids_of(const DedupIds& cause, const std::vector<Message>& messages);

}  // namespace halfmq::client
