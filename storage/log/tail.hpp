#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <algorithm>
#include "storage/fs/position.hpp"
#include "storage/log/recovery.hpp"

namespace halfmq::storage {

// Records on their way to disk, laid out as they will be there. The writer fills in the headers.
struct Batch {
  Position position{};
  bool opens_segment = false;  // If set, `bytes` begins with room for the segment's header.
  std::size_t record_bytes = 0;
  std::string bytes;

  [[nodiscard]] Position end() const { return position + bytes.size(); }
};

// The end of the log, in memory: the batch being filled, and recent ones for readers that keep up. It does no I/O.
class LogTail {
 public:
  struct Slot {
    Position position;
    std::span<char> bytes;  // Valid until the next append() or seal().
  };

  LogTail(const RecoveredLog& log, std::size_t segment_bytes);

  // Whether the next record will be the first of a segment.
  [[nodiscard]] bool at_new_segment() const;

  // Sets the size of the snapshot that starts each segment. Segments grow so that it is at most a quarter of each.
  void set_snapshot_bytes(std::size_t bytes) { snapshot_bytes_ = bytes; }
  [[nodiscard]] std::size_t segment_bytes() const { return std::max(segment_bytes_, 4 * snapshot_bytes_); }
  // Makes the next batch open a segment, however short the current segment is.
  void end_segment() { segment_ended_ = true; }

  // Dictates whether the next batch opens a segment, so that a follower's segments match those of the log it copies.
  void open_segment_only_if(bool opens) { follows_ = opens; }

  // Adds a record of `size` bytes, for the caller to fill in.
  [[nodiscard]] Slot append(std::size_t size);

  // Every record appended so far is durable once the log is durable to this position.
  [[nodiscard]] Position barrier() const { return barrier_; }

  [[nodiscard]] std::size_t unsealed_bytes() const { return open_.bytes.size(); }
  [[nodiscard]] Position end() const { return open_.end(); }
  [[nodiscard]] Position sealed_end() const { return open_.position; }

  // Closes the open batch; one without records is a mark. The reference is valid until trim() drops the batch.
  [[nodiscard]] Batch& seal();

  // The bytes of `extent`, if they are still here. Valid until the next call that is not const.
  [[nodiscard]] std::optional<std::string_view> find(const Extent& extent) const;

  // Drops the oldest batches, if they are durable, until the rest take no more than `keep_bytes`.
  void trim(Position durable, std::size_t keep_bytes);

 private:
  std::size_t segment_bytes_;
  std::size_t snapshot_bytes_ = 0;
  std::optional<Position> segment_base_;
  bool segment_ended_ = false;
  std::optional<bool> follows_;
  Position barrier_{};
  Batch open_;
  std::deque<Batch> sealed_;
  std::size_t sealed_memory_ = 0;
};

}  // namespace halfmq::storage
