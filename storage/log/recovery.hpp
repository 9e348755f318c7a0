// Reads the log at start-up and makes it fit to append to. These calls block.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/fs/directory.hpp"
#include "storage/fs/position.hpp"

namespace halfmq::storage {

struct RecoveredLog {
  std::vector<Position> segments;  // The segments' base positions, ascending. Empty in a new log.
  Position end{};                  // Everything below this is durable.
  std::uint64_t id = 0;            // For a new log, the caller picks one at random.
  std::uint32_t salt = 0;          // The last segment's salt.
  bool marked = true;              // No record lies beyond the last mark.
  bool had_torn_tail = false;
};

struct ReplayVisitor {
  // Called for each record in order, with the position of its first byte.
  std::function<void(Position, std::string_view)> record;
  // Called between batches, when every record visited so far is known to be durable. Replay can resume there.
  std::function<void(Position)> boundary;
};

// Nothing if the log has no segment yet.
[[nodiscard]] std::optional<std::uint64_t> read_log_id(Directory& directory);

// Visits the records from the boundary `from`, or from the oldest segment if that is zero,
// erases a torn tail, and syncs.
//
// A batch that does not verify is a torn tail only if nothing after it says that it had been durable. Otherwise, and
// if a segment is missing from `from` on or the log ends before it, this throws LogDamaged and changes no file.
//
// A copy of a log that was taken during writes can have zeros in place of batches, even before `from`. So the batches
// from `in_flux_from` on are verified too, as far as they are in the segment that holds `from`.
[[nodiscard]] RecoveredLog recover_log(Directory& directory, Position from, const ReplayVisitor& visitor,
                                       std::optional<Position> in_flux_from = std::nullopt);

}  // namespace halfmq::storage
