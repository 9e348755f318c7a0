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

// Their bases, ascending.
[[nodiscard]] std::vector<Position> list_segments(Directory& directory);

// Called for a record, with the position of its first byte.
using RecordVisitor = std::function<void(Position, std::string_view)>;

// Reads one segment's batches, through a window of bounded size. Its calls block.
class SegmentReader {
 public:
  SegmentReader(Directory& directory, Position base);

  // Throws LogDamaged unless its header verifies, and an error that names the format if that is not ours.
  void require_header() const;
  [[nodiscard]] bool has_header() const { return has_header_; }
  [[nodiscard]] const SegmentHeader& header() const { return header_; }

  [[nodiscard]] Position first_batch() const { return base_ + sizeof(SegmentHeader); }
  [[nodiscard]] Position end_of_file() const { return end_; }
  [[nodiscard]] File& file() { return *file_; }

  // Nothing unless an intact batch stands there.
  [[nodiscard]] std::optional<BatchHeader> batch_at(Position at);
  // The first intact one from `from` on.
  [[nodiscard]] std::optional<BatchHeader> find_batch(Position from);
  // Returns where the next batch begins.
  Position visit(const BatchHeader& batch, const RecordVisitor& visitor);

  [[nodiscard]] bool is_blank_from(Position from);
  // Fewer bytes where the file ends. Valid until the next call.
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
