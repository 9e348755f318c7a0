#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "storage/fs/directory.hpp"
#include "storage/log/batch.hpp"

namespace halfmq::storage {

// Puts batches on disk. Its calls block, and only one thread may make them at a time. After a failure it must not be
// used again.
class LogWriter {
 public:
  // Goes on with the directory's last segment, if it has one.
  LogWriter(Directory& directory, std::uint64_t log_id);

  // Writes and syncs the batches, which follow the last. `salt` is a random number for the segments that they open.
  // A file may grow by up to `room` bytes beyond them.
  void write(std::span<const Batch> batches, std::uint32_t salt, std::size_t room = 0);

  // Durably erases the log from the batch at `position` on. That must not be the log's first.
  void cut(Position position);

  // Durably puts back those of the batches that are damaged or missing, as far as they are in the first one's segment.
  // They must be the very batches that were there. `salt` is a random number, for a segment that has lost its own.
  void mend(std::uint64_t log_id, std::span<const Batch> batches, std::uint32_t salt);
  // Throws LogDamaged if those batches are in the segment that is being written, and that has lost its file or its
  // salt. A crash in the middle of mending it would leave a shorter log that looks whole.
  void require_mendable(Position position);

 private:
  void open_last_segment();
  // Only the first of the batches may open a segment.
  void write_in_one_segment(std::span<const Batch> batches, std::size_t room);
  void make_room(std::uint64_t end, std::size_t batch_bytes, std::size_t room);

  Directory& directory_;
  std::uint64_t log_id_;
  std::unique_ptr<File> file_;
  Position base_{};
  std::uint32_t salt_ = 0;
  std::size_t usual_batch_bytes_ = 0;
  // The file offsets up to which make_room() has allocated blocks and written zeros.
  std::uint64_t allocated_to_ = 0;
  std::uint64_t zeroed_to_ = 0;
};

}  // namespace halfmq::storage
