#include "broker/protocols/held_output.hpp"

#include "proto/limits.hpp"

namespace halfmq::broker {

namespace {

constexpr std::size_t kChunkBytes = 256 * wire::kKiB;
constexpr std::size_t kBytesPerWrite = wire::kMiB;

}  // namespace

HeldOutput::Chunk& HeldOutput::open_chunk() {
  const CommitGate::Round barrier = gate_.barrier();
  if (held_.empty() || held_.back().barrier != barrier || held_.back().body || held_.back().size() >= kChunkBytes) {
    held_.push_back({barrier, std::exchange(spent_, {})});
    charge_.set(charge_.bytes() + held_.back().frames.capacity());
  }
  return held_.back();
}

void HeldOutput::add_shared(SharedBody body, std::string_view part) {
  Chunk& chunk = open_chunk();
  chunk.body = std::move(body);
  chunk.shared = part;
  bytes_ += part.size();
}

void HeldOutput::add_unheld(std::string frame) {
  release();
  bytes_ += frame.size();
  released_.push_back({{}, std::move(frame)});
  charge_.set(charge_.bytes() + released_.back().frames.capacity());
}

std::optional<CommitGate::Round> HeldOutput::awaited() const {
  const auto first = std::ranges::partition_point(held_, [this](const Chunk& chunk) { return is_committed(chunk); });
  return first != held_.end() ? std::optional(first->barrier) : std::nullopt;
}

void HeldOutput::release() {
  for (; !held_.empty() && is_committed(held_.front()); held_.pop_front())
    released_.push_back(std::move(held_.front()));
}

std::vector<std::string_view> HeldOutput::committed() {
  release();
  std::vector<std::string_view> parts;
  std::size_t skip = sent_of_first_;
  std::size_t room = kBytesPerWrite;
  for (auto chunk = released_.begin(); chunk != released_.end() && room > 0; ++chunk) {
    for (const std::string_view whole : {std::string_view(chunk->frames), chunk->shared}) {
      const std::string_view part = whole.substr(std::min(skip, whole.size()), room);
      skip -= std::min(skip, whole.size());
      room -= part.size();
      if (!part.empty()) parts.push_back(part);
    }
  }
  return parts;
}

void HeldOutput::sent(std::size_t bytes) {
  bytes_ -= bytes;
  sent_of_first_ += bytes;
  for (; !released_.empty() && sent_of_first_ >= released_.front().size(); released_.pop_front()) {
    std::string& frames = released_.front().frames;
    sent_of_first_ -= released_.front().size();
    charge_.set(charge_.bytes() - frames.capacity());
    if (frames.capacity() <= spent_.capacity() || frames.capacity() > 2 * kChunkBytes) continue;
    spent_ = std::move(frames);
    spent_.clear();
  }
  if (empty()) std::string().swap(spent_);
}

}  // namespace halfmq::broker
