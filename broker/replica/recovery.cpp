#include "broker/replica/recovery.hpp"

#include <fmt/format.h>

#include "broker/core/common/journal.hpp"
#include "broker/state/base/rows.hpp"
#include "storage/log/newest_segment.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::broker {
namespace {

// If so, nobody can overrule what is in this node's log. A log has no members until its first entry has been applied.
bool decides_alone(const record::Members& members, std::uint64_t id) {
  return members.all_size() == 0 || (members.all_size() == 1 && id == 0) || is_sole_voter(members, id);
}

// This node may have known a batch to be committed, and deleted segments on its word, before its log said so.
storage::Position latest_start(const Recovered& recovered) {
  storage::Position start = recovered.state->log_start();
  record::Record record;
  for (const storage::Batch& batch : recovered.unapplied) {
    for_each_record(batch, [&](storage::Position position, std::string_view bytes) {
      std::ignore = decode_record(position, bytes, record);
      if (record.has_trimmed()) start = storage::Position{record.trimmed().start()};
    });
  }
  return start;
}

// An index that was built while the first segments were missing must not be trusted once they are back.
void note_where_built_from(Disk disk, bool is_new) {
  const auto segments = storage::list_segments(disk.log);
  if (segments.empty()) return;
  const std::string key = storage::row_key(kBuiltFromRow, {raw(segments.front())});
  if (!disk.index.keys(key + '\0', 1).empty())
    throw storage::IndexDamaged("the index was built while a segment was missing");
  if (!is_new || segments.front() == storage::Position{}) return;
  storage::RowChanges rows{{key, ""}};
  if (disk.index.keys(storage::row_key(kOutcomePages), 1).empty())
    rows.push_back({storage::row_key(kLacksOutcomesRow), ""});
  disk.index.write(rows);
}

Recovered recover_from_checkpoint(Disk disk, const peer::NodeFile& node, Host& host, const CheckpointOptions& options) {
  Recovered recovered;
  State& state = *recovered.state;
  const auto log_id = storage::read_log_id(disk.log);
  const CheckpointPlace loaded = load_checkpoint(disk.index, log_id, state);
  note_where_built_from(disk, loaded.position == storage::Position{});
  recovered.checkpoint = loaded.position;
  recovered.applied = {loaded.position, loaded.last};
  recovered.saved_start = state.log_start();

  if (log_id && recovered.checkpoint == storage::Position{} && storage::list_segments(disk.log).size() > 2) {
    host.warn("the index has no checkpoint; rebuilding it from the whole log");
  }

  const auto at_batch = [&](const storage::Batch& batch, bool follows_durable) {
    // A long replay takes checkpoints as it goes, and so needs no more memory than serving does.
    if (follows_durable && checkpoint_is_due(state, recovered.applied.position - recovered.checkpoint, options)) {
      const storage::Position previous = std::exchange(recovered.checkpoint, recovered.applied.position);
      write_checkpoint(disk.index, state,
                       {log_id.value_or(0), recovered.checkpoint, previous, std::nullopt, recovered.applied.last},
                       options);
      recovered.saved_start = state.log_start();
    }
    auto& waiting = recovered.unapplied;
    for (waiting.push_back(batch); !waiting.empty(); waiting.pop_front()) {
      const storage::Batch& next = waiting.front();
      if (next.entry.id.index > batch.entry.commit && !decides_alone(state.members(), node.id())) break;
      replay(state, next);
      recovered.applied = {next.end(), next.entry.id};
    }
  };
  recovered.log = storage::recover_log(disk.log, recovered.checkpoint, at_batch, loaded.in_flux_from);

  const storage::Position start = std::max(latest_start(recovered), storage::Position{node.copied_from()});
  if (log_id && recovered.log.segments.front() > start)
    throw storage::LogDamaged(fmt::format("{} is missing", disk.log.path_of(storage::segment_name(start))), start);
  if (!log_id) recovered.log.id = host.random();
  if (recovered.log.had_torn_tail)
    host.warn("erased an unfinished write from the end of the log; no client had been told of it");
  return recovered;
}

}  // namespace

bool is_sole_voter(const record::Members& members, std::uint64_t id) {
  return members.all_size() > 0 && std::ranges::all_of(members.all(), [&](const auto& member) {
           return member.is_voter() == (member.id() == id);
         });
}

Recovered recover(Disk disk, const peer::NodeFile& node, Host& host, const CheckpointOptions& options) {
  try {
    return recover_from_checkpoint(disk, node, host, options);
  } catch (const storage::IndexDamaged& damage) {
    host.warn(fmt::format("{}; rebuilding it from the log", damage.what()));
    disk.index.clear();
    return recover_from_checkpoint(disk, node, host, options);
  }
}

Loaded reload(Disk disk, std::uint64_t log_id, storage::Position until) {
  Loaded loaded;
  loaded.checkpoint = load_checkpoint(disk.index, log_id, *loaded.state).position;
  loaded.saved_start = loaded.state->log_start();
  storage::read_batches(disk.log, std::max(loaded.checkpoint, storage::list_segments(disk.log).front()), until,
                        [&](const storage::Batch& batch) { replay(*loaded.state, batch); });
  return loaded;
}

void erase(Disk disk) {
  disk.index.clear();
  for (const std::string& name : disk.log.list()) {
    if (name == storage::kNewestName || storage::parse_segment_name(name)) disk.log.remove(name);
  }
  disk.log.sync();
}

void replay(State& state, const storage::Batch& batch) {
  record::Record record;
  for_each_record(batch, [&](storage::Position position, std::string_view bytes) {
    const Payload payload = decode_record(position, bytes, record);
    state.apply(record, payload);
  });
}

}  // namespace halfmq::broker
