#include "broker/engine/recovery.hpp"

#include <fmt/core.h>

#include "broker/core/common/journal.hpp"
#include "storage/log/format.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::broker {
namespace {

Recovered recover_from_checkpoint(Disk disk, Host& host, const CheckpointOptions& options) {
  Recovered recovered;
  State& state = *recovered.state;
  const auto log_id = storage::read_log_id(disk.log);
  const CheckpointPlace loaded = load_checkpoint(disk.index, log_id, state);
  recovered.checkpoint = loaded.position;
  recovered.saved_start = state.log_start();

  if (log_id && recovered.checkpoint == storage::Position{} && storage::list_segments(disk.log).size() > 2) {
    host.warn("the index has no checkpoint; rebuilding it from the whole log");
  }

  // A long replay takes checkpoints as it goes, and so needs no more memory than serving does.
  const auto at_boundary = [&](storage::Position position) {
    if (!checkpoint_is_due(state, position - recovered.checkpoint, options)) return;
    write_checkpoint(disk.index, state, {log_id.value_or(0), position, recovered.checkpoint}, options);
    recovered.checkpoint = position;
    recovered.saved_start = state.log_start();
  };
  const auto at_record = [&](storage::Position position, std::string_view bytes) { replay(state, position, bytes); };
  recovered.log = storage::recover_log(disk.log, recovered.checkpoint, {at_record, at_boundary}, loaded.in_flux_from);

  if (log_id && recovered.log.segments.front() > state.log_start()) {
    throw storage::LogDamaged(fmt::format("{} is missing", disk.log.path_of(storage::segment_name(state.log_start()))));
  }
  if (!log_id) recovered.log.id = host.random();
  if (recovered.log.had_torn_tail)
    host.warn("erased an unfinished write from the end of the log; no client had been told of it");
  return recovered;
}

}  // namespace

Recovered recover(Disk disk, Host& host, const CheckpointOptions& options) {
  try {
    return recover_from_checkpoint(disk, host, options);
  } catch (const storage::IndexDamaged& damage) {
    host.warn(fmt::format("{}; rebuilding it from the log", damage.what()));
    disk.index.clear();
    return recover_from_checkpoint(disk, host, options);
  }
}

}  // namespace halfmq::broker
