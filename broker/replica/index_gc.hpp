#pragma once

#include <deque>
#include <string>

#include "storage/fs/position.hpp"
#include "storage/fs/worker.hpp"
#include "storage/index/index.hpp"

namespace halfmq::broker {

// The position of the checkpoint that wrote this row of pages or postings.
[[nodiscard]] storage::Position checkpoint_of_row(std::string_view key);

// Deletes the index rows that describe deleted segments.
//
// The key of a page or a posting ends with the position of the checkpoint that wrote it. If that is before the log's
// start, compaction has since rewritten whatever is still needed of the row. Finding such rows takes a walk over all
// keys, so a sweep begins only once the start has advanced by a quarter of the log's size.
class IndexGc {
 public:
  // The log positions below which rows are garbage. Transaction outcomes have a retention period of their own.
  struct Horizons {
    storage::Position messages{};
    storage::Position outcomes{};
  };

  IndexGc(storage::Index& index, storage::Worker& worker) : index_(index), worker_(worker) {}

  // A checkpoint that is past both horizons must have been written.
  void advance(Horizons horizons, std::uint64_t log_bytes);

 private:
  struct Walk {
    std::string from;  // A key, whose first byte is the table.
    storage::Position horizon{};
  };

  storage::Index& index_;
  storage::Worker& worker_;
  Horizons swept_;
  std::deque<Walk> walks_;
  bool busy_ = false;
};

}  // namespace halfmq::broker
