#include "broker/engine/selectable_cache.hpp"

#include "proto/framing.hpp"

namespace halfmq::broker {
namespace {

// Reading ahead leaves room for the messages that some filter is waiting for.
constexpr std::size_t kMaxReadAheadBytes = 4 * wire::kMiB;
constexpr std::size_t kMaxReadingBytes = 16 * wire::kMiB;
constexpr std::size_t kBytesPerGeneration = 8 * wire::kMiB;

Selectable selectable_in_encoded(std::string_view encoded) {
  thread_local wire::Content content;  // Reused, to keep its buffers.
  std::ignore = wire::decode_around_body(encoded, content);
  return selectable_in(content);
}

}  // namespace

const SelectableSource::Read* SelectableCache::find(const storage::Extent& content) {
  if (const Read* kept = find_kept(content.position)) return kept;
  if (const auto encoded = tail_.find(content)) return &(from_tail_ = {selectable_in_encoded(*encoded)});
  start_reading(content, kMaxReadingBytes);
  return nullptr;
}

bool SelectableCache::read_ahead(const storage::Extent& content) {
  return find_kept(content.position) == nullptr && !tail_.find(content) && start_reading(content, kMaxReadAheadBytes);
}

const SelectableSource::Read* SelectableCache::find_kept(storage::Position position) const {
  for (const auto& generation : kept_) {
    if (const auto found = generation.find(position); found != generation.end()) return &found->second;
  }
  return nullptr;
}

bool SelectableCache::start_reading(const storage::Extent& content, std::size_t limit) {
  if (reading_bytes_ >= limit || reading_.contains(content.position)) return false;
  reading_.emplace(content.position, bodies_.want(content));
  reading_bytes_ += content.size;
  return true;
}

void SelectableCache::catch_up() {
  if (newest_bytes_ > kBytesPerGeneration) {
    kept_[1] = std::exchange(kept_[0], {});
    newest_bytes_ = 0;
  }
  std::erase_if(reading_, [this](const auto& reading) {
    const auto& [position, body] = reading;
    if (!body->ready) return false;
    reading_bytes_ -= body->charge.bytes();
    Read& read = kept_[0][position] = {.is_damaged = !body->content.damage.empty()};
    if (!read.is_damaged) read.message = selectable_in_encoded(body->content.bytes);
    newest_bytes_ += sizeof read;
    for (const auto& property : read.message)
      newest_bytes_ += sizeof property + property.first.size() + property.second.size();
    return true;
  });
}

}  // namespace halfmq::broker
