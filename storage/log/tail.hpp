#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "storage/log/batch.hpp"

namespace halfmq::storage {

// The end of the log, in memory: the batch being filled, and recent ones for readers and followers that keep up. It
// does no I/O.
class LogTail {
 public:
  struct Slot {
    Position position;
    std::span<char> bytes;  // Valid until the next append() or seal().
  };

  // A place between two batches, and the entry that ends there.
  struct Boundary {
    Position position{};
    EntryId last;
  };

  // The tail begins empty, at `start`. Without a `segment_base` to go on from, the next record opens a segment.
  LogTail(Boundary start, std::optional<Position> segment_base, std::size_t segment_bytes)
      : segment_bytes_(segment_bytes), segment_base_(segment_base), start_(start), open_{.position = start.position} {}

  // Whether the next record will be the first of a segment.
  [[nodiscard]] bool at_new_segment() const;

  // Sets the size of the snapshot that opens each segment. Segments grow so that it is at most a quarter of each.
  void set_snapshot_bytes(std::size_t bytes) { snapshot_bytes_ = bytes; }
  [[nodiscard]] std::size_t segment_bytes() const { return std::max(segment_bytes_, 4 * snapshot_bytes_); }
  // Makes the next batch open a segment, however short the current one is.
  void end_segment() { segment_ended_ = true; }

  // Adds a record of `size` bytes to the open batch, for the caller to fill in.
  [[nodiscard]] Slot append(std::size_t size);
  // Closes the open batch; one without records is a mark. The reference is valid until the batch is dropped.
  const Batch& seal(const RaftEntry& entry);
  // Adds a batch that was sealed elsewhere. It must begin at end(), and no batch may be open.
  void add(const Batch& batch);
  // Drops the open batch, and the sealed ones from `position` on. `segment_base` is that of the last segment left.
  void cut(Position position, Position segment_base);

  [[nodiscard]] std::size_t unsealed_bytes() const { return records_.size(); }
  [[nodiscard]] Position end() const;
  [[nodiscard]] Position sealed_end() const { return open_.position; }

  // The sealed batches are those after start(), and their indexes are consecutive.
  [[nodiscard]] const std::deque<Batch>& sealed() const { return sealed_; }
  [[nodiscard]] const Boundary& start() const { return start_; }
  [[nodiscard]] EntryId last() const { return sealed_.empty() ? start_.last : sealed_.back().entry.id; }
  // Null unless the batch is in memory.
  [[nodiscard]] const Batch* at(std::uint64_t index) const;
  // The end of an entry, whose index must be from start() to last().
  [[nodiscard]] Boundary after(std::uint64_t index) const;

  // The bytes of `extent`, if they are still in memory. Valid until the next call that is not const.
  [[nodiscard]] std::optional<std::string_view> find(const Extent& extent) const;

  // Drops the oldest batches, as far as `limit`, until the rest take no more than `keep_bytes`.
  void trim(Position limit, std::size_t keep_bytes);

 private:
  std::size_t segment_bytes_;
  std::size_t snapshot_bytes_ = 0;
  std::optional<Position> segment_base_;
  bool segment_ended_ = false;
  Boundary start_;
  std::deque<Batch> sealed_;
  std::size_t sealed_memory_ = 0;
  Batch open_;
  std::string records_;  // Of the open batch.
};

}  // namespace halfmq::storage
