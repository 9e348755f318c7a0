#include "client/dedup_ids.hpp"

#include <openssl/sha.h>

#include <array>
#include <map>

#include "proto/text.hpp"

namespace halfmq::client {

std::string digest_of(std::initializer_list<std::string_view> parts) {
  constexpr std::size_t kKeptBytes = 18;
  std::string text;
  for (const std::string_view part : parts) text.append(std::to_string(part.size())).append(":").append(part);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return wire::to_base64({reinterpret_cast<const char*>(digest.data()), kKeptBytes});
}

DedupIds names_of_use(const std::string& key, Timestamp used_at, std::chrono::milliseconds retention) {
  const auto period = std::max(retention * 3 / 4, std::chrono::milliseconds(1));
  const auto name_at = [&](Timestamp time) {
    return key + " " + std::to_string(time.time_since_epoch() / period * period.count());
  };
  DedupIds names{name_at(used_at), name_at(used_at - retention / 8)};
  if (names.front() == names.back()) names.pop_back();
  return names;
}

std::vector<DedupIds> dedup_ids_of(const DedupIds& cause, const std::vector<Message>& messages) {
  std::vector<DedupIds> all;
  std::map<std::string_view, std::size_t> counts;
  for (const Message& message : messages) {
    const std::string ordinal = std::to_string(counts[message.topic]++);
    DedupIds& ids = all.emplace_back();
    for (const std::string& name : cause) ids.push_back(digest_of({name, message.topic, ordinal}));
  }
  return all;
}

}  // namespace halfmq::client
