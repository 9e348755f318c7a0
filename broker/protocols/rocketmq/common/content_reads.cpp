#include "broker/protocols/rocketmq/common/content_reads.hpp"

#include <algorithm>

namespace halfmq::broker::rocketmq {

void ContentReads::start(std::vector<Listing> messages, Then then) {
  Reading reading{.then = std::move(then)};
  reading.messages.reserve(messages.size());
  bool is_at_hand = true;
  for (Listing& message : messages) {
    const auto content = bodies_.find_small(message.content);
    is_at_hand = is_at_hand && content && !message.failure;
    reading.messages.push_back({std::move(message), content.value_or("")});
  }
  if (is_at_hand) return reading.then(reading.messages);

  for (Read& read : reading.messages) {
    reading.bodies.push_back(read.owner = bodies_.want(read.listing.content));
    if (read.listing.failure) reading.bodies.push_back(bodies_.want(*read.listing.failure));
    bytes_ += read.listing.content.size;
  }
  readings_.push_back(std::move(reading));
}

bool ContentReads::catch_up() {
  for (; !readings_.empty() && std::ranges::all_of(readings_.front().bodies, &Body::ready); readings_.pop_front()) {
    auto& [messages, bodies, then] = readings_.front();
    auto body = bodies.begin();
    for (Read& read : messages) {
      bytes_ -= read.listing.content.size;
      read.content = (*body)->content.bytes;
      read.damage = (*body++)->content.damage;
      if (!read.listing.failure) continue;
      const storage::Content& encoded = (*body++)->content;
      if (wire::Failure failure; encoded.damage.empty() && failure.ParseFromString(encoded.bytes))
        read.listing.attempts_before = failure.attempts();
    }
    then(messages);
  }
  return !readings_.empty();
}

}  // namespace halfmq::broker::rocketmq
