#include "broker/replica/checkpoint.hpp"

#include "broker/state/base/rows.hpp"
#include "proto/checkpoint.pb.h"

namespace halfmq::broker {

bool checkpoint_is_due(State& state, std::uint64_t log_bytes_since_last, const CheckpointOptions& options) {
  if (log_bytes_since_last < state.snapshot_bytes()) return false;  // Every checkpoint rewrites the snapshot.
  std::size_t pages = 0;
  for (const auto* table : state.cached_tables()) pages += table->unsaved_pages();
  return log_bytes_since_last >= options.log_bytes || pages >= options.unsaved_pages ||
         state.unsaved_rows() >= options.unsaved_rows;
}

storage::RowChanges take_checkpoint(State& state, const CheckpointPlace& place) {
  checkpoint::Head head;
  head.set_layout(kIndexLayout);
  head.set_log_id(place.log_id);
  head.set_position(raw(place.position));
  head.set_index(place.last.index);
  head.set_term(place.last.term);
  if (place.in_flux_from) head.set_in_flux_from(raw(*place.in_flux_from));

  storage::RowChanges changes{{storage::row_key(kHeadRow), head.SerializeAsString()},
                              {storage::row_key(kChainRows, {raw(place.previous)}), std::nullopt},
                              {storage::row_key(kChainRows, {raw(place.position)}), ""}};
  state.save(changes);
  for (auto* table : state.cached_tables()) table->save(place.position, changes);
  return changes;
}

void checkpoint_written(State& state) {
  for (auto* table : state.cached_tables()) table->saved();
}

void write_checkpoint(storage::Index& index, State& state, const CheckpointPlace& place,
                      const CheckpointOptions& options) {
  index.write(take_checkpoint(state, place));
  checkpoint_written(state);
  for (auto* table : state.cached_tables()) table->trim(options.cached_pages);
}

storage::Position checkpoint_position(storage::Index& index) try {
  storage::Position position{};
  scan_rows<checkpoint::Head>(index, kHeadRow,
                              [&](const auto& head) { position = storage::Position{head.position()}; });
  return position;
} catch (const storage::IndexDamaged&) {
  return {};
}

CheckpointPlace load_checkpoint(storage::Index& index, std::optional<std::uint64_t> log_id, State& state) {
  std::optional<checkpoint::Head> head;
  scan_rows<checkpoint::Head>(index, kHeadRow, [&](const auto& row) { head = row; });
  if (!head) return {};
  // An index with no log at all is left for recovery to refuse: the log has been lost, and that must not pass quietly.
  if (log_id && head->log_id() != *log_id) throw storage::IndexDamaged("the index belongs to another log");
  if (head->layout() != kIndexLayout) throw storage::IndexDamaged("the index is from another version of the broker");
  // A copy of an index that was in use can miss one of LevelDB's files, and LevelDB does not notice.
  if (index.keys(storage::row_key(kChainRows), 2).size() > 1)
    throw storage::IndexDamaged("the index lacks a checkpoint");
  state.load(index);
  CheckpointPlace place{
      .log_id = head->log_id(), .position = storage::Position{head->position()}, .last = {head->index(), head->term()}};
  if (head->has_in_flux_from()) place.in_flux_from = storage::Position{head->in_flux_from()};
  return place;
}

}  // namespace halfmq::broker
