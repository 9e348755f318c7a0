#pragma once

#include <cstdint>
#include <memory>

#include "storage/fs/directory.hpp"
#include "storage/log/recovery.hpp"
#include "storage/log/tail.hpp"

namespace halfmq::storage {

// Puts batches on disk. Its calls block, and one thread makes them at a time.
class LogWriter {
 public:
  LogWriter(Directory& directory, const RecoveredLog& log);

  // Checksums, writes and syncs the next batch. After a failure the writer must not be used again. `salt` is used if
  // the batch opens a segment. Up to `room` bytes may be preallocated past the batch.
  void write(Batch& batch, std::uint32_t salt, std::size_t room = 0);

 private:
  void make_room(std::uint64_t end, std::size_t batch_bytes, std::size_t room);

  Directory& directory_;
  std::uint64_t log_id_;
  std::unique_ptr<File> file_;
  Position base_{};
  std::uint32_t salt_;
  std::size_t usual_batch_bytes_ = 0;
  // Offsets in the file.
  std::uint64_t allocated_to_ = 0;
  std::uint64_t zeroed_to_ = 0;
};

}  // namespace halfmq::storage
