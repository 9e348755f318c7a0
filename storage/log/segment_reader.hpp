#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/fs/directory.hpp"
#include "storage/log/format.hpp"

namespace halfmq::storage {

// The base positions of the directory's segments, ascending.
[[nodiscard]] std::vector<Position> list_segments(Directory& directory);

// Called for a record, with the position of its first byte.
using RecordVisitor = std::function<void(Position, std::string_view)>;

// Reads one segment's batches, through a window of bounded size. Its calls block.
class SegmentReader {
 public:
  SegmentReader(Directory& directory, Position base);

  // Throws LogDamaged unless the segment's header verifies, and std::runtime_error if it has another format version.
  void require_header() const;
  [[nodiscard]] bool has_header() const { return has_header_; }
  [[nodiscard]] const SegmentHeader& header() const { return header_; }

  [[nodiscard]] Position first_batch() const { return base_ + sizeof(SegmentHeader); }
  [[nodiscard]] Position end_of_file() const { return end_; }
  [[nodiscard]] File& file() { return *file_; }

  // The header of the batch at `at`, or nothing if there is no intact batch there.
  [[nodiscard]] std::optional<BatchHeader> batch_at(Position at);
  // The header of the first intact batch from `from` on.
  [[nodiscard]] std::optional<BatchHeader> find_batch(Position from);
  // Visits the batch's records, and returns where the next batch begins.
  Position visit(const BatchHeader& batch, const RecordVisitor& visitor);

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
