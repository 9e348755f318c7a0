// Reads the log at start-up and makes it fit to append to. These calls block.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/fs/directory.hpp"
#include "storage/log/batch.hpp"

namespace halfmq::storage {

struct RecoveredLog {
  std::vector<Position> segments;         // The segments' base positions, ascending. Empty in a new log.
  Position end{};                         // Everything below this is durable.
  std::uint64_t id = 0;                   // For a new log, the caller picks one at random.
  std::uint32_t format = kFormatVersion;  // Of the last segment.
  bool marked = true;                     // No record lies beyond the last mark.
  bool had_torn_tail = false;
};

// Called for each batch in order. `follows_durable` says that all before the batch is known to be durable, so that a
// later replay can resume there.
using ReplayVisitor = std::function<void(const Batch& batch, bool follows_durable)>;

// Nothing if the log has no segment yet.
[[nodiscard]] std::optional<std::uint64_t> read_log_id(Directory& directory);

// Visits the batches from the position `from`, or from the oldest segment if that is zero, erases a torn tail, and
// syncs.
//
// A batch that does not verify is a torn tail only if nothing after it says that it had been durable. Otherwise, and
// if a segment is missing from `from` on or the log ends before it, this throws LogDamaged and changes no file.
//
// A copy of a log that was taken during writes can have zeros in place of batches, even before `from`. So the batches
// from `in_flux_from` on are verified too, as far as they are in the segment that holds `from`.
[[nodiscard]] RecoveredLog recover_log(Directory& directory, Position from, const ReplayVisitor& visitor,
                                       std::optional<Position> in_flux_from = std::nullopt);

}  // namespace halfmq::storage
