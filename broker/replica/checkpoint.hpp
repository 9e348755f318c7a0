// A checkpoint is the state at one position of the log, written to the index in one atomic batch.
#pragma once

#include <cstddef>
#include <cstdint>

#include "broker/state/state.hpp"
#include "storage/index/index.hpp"
#include "storage/log/batch.hpp"

namespace halfmq::broker {

struct CheckpointOptions {
  std::uint64_t log_bytes = std::uint64_t{32} << 20U;  // Bounds what a restart has to replay.
  // This and `unsaved_rows` bound the memory that unsaved changes hold, and the size of a checkpoint.
  std::size_t unsaved_pages = 2048;
  std::size_t unsaved_rows = 8192;
  std::size_t cached_pages = 512;  // Per table.
};

// Which log a checkpoint describes, and up to which position.
struct CheckpointPlace {
  std::uint64_t log_id = 0;
  storage::Position position{};
  storage::Position previous{};                   // The position of the previous checkpoint.
  std::optional<storage::Position> in_flux_from;  // See storage::recover_log().
  storage::EntryId last;                          // The entry that ends at the position.
};

[[nodiscard]] bool checkpoint_is_due(State& state, std::uint64_t log_bytes_since_last,
                                     const CheckpointOptions& options);

// Returns the rows that changed since the last checkpoint. `state` must reflect exactly the records below
// `place.position`. Write the rows only once the log is durable to there, and then call checkpoint_written().
[[nodiscard]] storage::RowChanges take_checkpoint(State& state, const CheckpointPlace& place);
void checkpoint_written(State& state);

// Takes a checkpoint, writes it to the index, and trims the caches. Blocks.
void write_checkpoint(storage::Index& index, State& state, const CheckpointPlace& place,
                      const CheckpointOptions& options);

// The position of the index's checkpoint, or zero if it has none that can be read. Blocks.
[[nodiscard]] storage::Position checkpoint_position(storage::Index& index);

// Loads the checkpoint into a new `state`, and returns its place: position zero if the index is empty. Blocks.
// Throws IndexDamaged if it describes another log, has another layout, or lacks an earlier checkpoint.
[[nodiscard]] CheckpointPlace load_checkpoint(storage::Index& index, std::optional<std::uint64_t> log_id, State& state);

}  // namespace halfmq::broker
