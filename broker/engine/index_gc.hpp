#pragma once

#include <deque>
#include <string>

#include "storage/fs/position.hpp"
#include "storage/fs/worker.hpp"
#include "storage/index/index.hpp"

namespace halfmq::broker {

// Deletes the index's rows about segments that have gone.
//
// A page or a posting is keyed by the checkpoint that wrote it. If that is from before the log's start, all that is
// still needed of the row has been restated since. Finding such rows takes a walk over all keys, so a sweep begins only
// once the start has moved on by a quarter of the log.
class IndexGc {
 public:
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
