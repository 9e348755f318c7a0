// What a handler or a request publishes is named after its cause. If a restored database does the work again, the
// messages have new ids, and the next service still takes them for repeats.
#pragma once

#include <chrono>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "halfmq/message.hpp"

namespace halfmq::client {

// The names of one piece of work, or of one message. Two that share a name are the same.
using DedupIds = std::vector<std::string>;

// A short text that differs for any other parts.
[[nodiscard]] std::string digest_of(std::initializer_list<std::string_view> parts);

// For a cause that is a key of the application's, which may be used for new work once its row has expired. Two uses
// share a name if they are within an eighth of `retention`, and never if they are seven eighths apart.
[[nodiscard]] DedupIds names_of_use(const std::string& key, Timestamp used_at, std::chrono::milliseconds retention);

// One for each message: the cause, the topic, and how many of the messages before it have that topic.
[[nodiscard]] std::vector<DedupIds> dedup_ids_of(const DedupIds& cause, const std::vector<Message>& messages);

}  // namespace halfmq::client
