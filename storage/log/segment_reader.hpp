#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/fs/directory.hpp"
#include "storage/log/batch.hpp"

namespace halfmq::storage {

// The base positions of the directory's segments, ascending.
[[nodiscard]] std::vector<Position> list_segments(Directory& directory);

// Called for a record, with the position of its first byte.
using RecordVisitor = std::function<void(Position, std::string_view)>;

// Visits the batches from `from` on, until one ends at `until` or later. Blocks. Throws LogDamaged.
void read_batches(Directory& directory, Position from, Position until, const std::function<void(const Batch&)>& visit);

struct Checked {
  Position end{};      // Of the last batch that verifies.
  std::string damage;  // What is wrong there, if anything.
};

// Like read_batches(), but reports damage instead of throwing. Bytes that cannot be read count as damaged.
[[nodiscard]] Checked check_batches(
    Directory& directory, Position from, Position until,
    const std::function<void(const Batch&)>& visit = [](const Batch&) {});

struct StoredBatch : Batch {
  Position durable_to{};  // Everything below this was on this disk before the batch was written.
};

// Reads one segment's batches, through a window of bounded size. Its calls block.
class SegmentReader {
 public:
  SegmentReader(Directory& directory, Position base);

  // Throws LogDamaged unless the segment's header verifies, and std::runtime_error if it has a later format.
  void require_header() const;
  [[nodiscard]] bool has_header() const { return has_header_; }
  [[nodiscard]] const SegmentHeader& header() const { return header_; }

  [[nodiscard]] Position first_batch() const { return base_ + sizeof(SegmentHeader); }
  [[nodiscard]] Position end_of_file() const { return end_; }
  [[nodiscard]] File& file() { return *file_; }

  // The batch at `at`, or nothing if there is no intact batch there. The first is found at the segment's base too.
  [[nodiscard]] std::optional<StoredBatch> batch_at(Position at);
  // The first intact batch from `from` on.
  [[nodiscard]] std::optional<StoredBatch> find_batch(Position from);

  [[nodiscard]] bool is_blank_from(Position from);
  // Returns fewer bytes at the end of the file. The view is valid until the next call that reads.
  [[nodiscard]] std::string_view read(Position at, std::size_t size);

  [[noreturn]] void damaged(Position at, std::string_view what) const;

 private:
  std::string path_;
  std::unique_ptr<File> file_;
  Position base_;
  Position end_;
  SegmentHeader header_;
  bool has_header_ = false;
  std::string window_;
  Position window_start_{};
};

}  // namespace halfmq::storage
