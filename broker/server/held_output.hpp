#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "storage/log.hpp"

namespace halfmq::broker {

// Frames for a client, each held until the log is durable as far as it had been appended to at the time. That one rule
// keeps a client from learning of anything that a crash could undo.
class HeldOutput {
 public:
  explicit HeldOutput(const storage::Log& log) : log_(log) {}

  // `append` adds a frame to the string that it is given.
  template <class Append>
  void add(Append append) {
    const storage::Position barrier = log_.tail().barrier();
    if (chunks_.empty() || chunks_.back().barrier != barrier || chunks_.back().frames.size() >= kChunkBytes) {
      chunks_.push_back({barrier, std::exchange(spent_, {})});
    }
    std::string& frames = chunks_.back().frames;
    bytes_ -= frames.size();
    append(frames);
    bytes_ += frames.size();
  }

  // For a frame that promises nothing. It overtakes the others.
  void add_unheld(std::string frame) {
    bytes_ += frame.size();
    const auto held = std::ranges::partition_point(chunks_, [this](const Chunk& chunk) { return is_durable(chunk); });
    chunks_.insert(held, {storage::Position{}, std::move(frame)});
  }

  // Removes and returns the bytes that may leave.
  [[nodiscard]] std::vector<std::string> take_durable() {
    std::vector<std::string> frames;
    for (; has_durable(); chunks_.pop_front()) {
      bytes_ -= chunks_.front().frames.size();
      frames.push_back(std::move(chunks_.front().frames));
    }
    return frames;
  }

  // Takes back a buffer that has been sent, which saves growing a new one. An idle connection keeps none.
  void reuse(std::string frames) {
    if (chunks_.empty()) return std::string().swap(spent_);
    if (frames.capacity() <= spent_.capacity() || frames.capacity() > 2 * kChunkBytes) return;
    spent_ = std::move(frames);
    spent_.clear();
  }

  [[nodiscard]] bool has_durable() const { return !chunks_.empty() && is_durable(chunks_.front()); }
  [[nodiscard]] bool awaits_sync() const { return !chunks_.empty() && !is_durable(chunks_.back()); }
  [[nodiscard]] bool empty() const { return chunks_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t kChunkBytes = std::size_t{256} << 10U;

  struct Chunk {
    storage::Position barrier;
    std::string frames;
  };

  [[nodiscard]] bool is_durable(const Chunk& chunk) const { return chunk.barrier <= log_.durable(); }

  const storage::Log& log_;
  std::deque<Chunk> chunks_;
  std::string spent_;
  std::size_t bytes_ = 0;
};

}  // namespace halfmq::broker
