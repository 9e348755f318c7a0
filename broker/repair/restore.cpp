#include "broker/repair/restore.hpp"

#include "broker/state/base/features.hpp"
#include "storage/log/log.hpp"

namespace halfmq::broker {
namespace {

constexpr std::uint64_t kWriteBytes = 16 * wire::kMiB;

// The addresses of the lost messages will be used again. A rewind to the end moves nothing, but refuses the
// acknowledgements and offsets that consumers still have from the lost history.
void forget_consumers(Journal& journal) {
  for (const auto& [name, group] : journal.state().groups().all()) {
    record::Record record;
    record::Sought& sought = *record.mutable_sought();
    sought.set_group_id(raw(group.id));
    sought.set_new_group_id(journal.next_id());
    for (const auto& [topic, progress] : group.progress) {
      for (const Queue& queue : progress.topic->queues) sought.add_addresses(raw(queue.end()));
    }
    journal.write(record);
  }
}

}  // namespace

void record_restore(Journal& journal, const Host& host) {
  const State& state = journal.state();
  const auto& open = state.workflows().open();
  record::Record record;
  record::Restore& restore = *record.mutable_restore_changed() = state.last_restore();
  // A broker that is still held has not yet made up for its earlier loss.
  if (!state.is_held()) {
    restore.set_as_of(unix_ms(state.latest_time() - state.clock_skew()));
    restore.set_last_known(state.last_issued_id());
  }
  // A prepared branch of a workflow that an earlier restore has lost may still be waiting.
  if (restore.first_open() == 0)
    restore.set_first_open(open.empty() ? state.last_issued_id() + 1 : raw(open.begin()->first));
  restore.set_restored_at(std::max(unix_ms(host.wall_time()), restore.as_of() + 1));
  restore.clear_resumed_at();
  restore.clear_first_new();
  if (state.addressed_instance() != InstanceId{})
    restore.add_former_addressed_instances(raw(state.addressed_instance()));
  journal.write(record);
  forget_consumers(journal);
}

void Restorer::add_batch(const storage::Batch& batch) {
  unwritten_.push_back(batch);
  if (batch.end() - unwritten_.front().position >= kWriteBytes) write();
}

void Restorer::write() { writer_.write(std::exchange(unwritten_, {}), static_cast<std::uint32_t>(host_.random())); }

Time Restorer::finish() {
  write();
  const Recovered recovered = recover(disk_, {}, host_, {});
  State& state = *recovered.state;
  storage::EntryId last = recovered.applied.last;
  for (const storage::Batch& batch : recovered.unapplied) {
    replay(state, batch);
    last = batch.entry.id;
  }

  storage::LogTail tail({recovered.log.end, last}, std::nullopt, storage::LogOptions().segment_bytes);
  Journal journal(state, tail, host_);
  record_restore(journal, host_);
  record::Record record;
  record::Members& members = *record.mutable_members_changed();
  members.set_cluster(host_.random() | 1U);
  members.set_feature_level(kHighestFeatureLevel);
  members.add_all()->set_id(host_.random() | 1U);
  members.mutable_all(0)->set_is_voter(true);
  journal.write(record);

  // The second batch is a mark, which says that the first is committed.
  for (const std::uint64_t index : {last.index + 1, last.index + 2})
    unwritten_.push_back(tail.seal({{index, last.term + 1}, index - 1}));
  write();
  write_checkpoint(disk_.index, state, {recovered.log.id, tail.end(), recovered.checkpoint, std::nullopt, tail.last()},
                   {});
  return time_at(state.last_restore().as_of());
}

}  // namespace halfmq::broker
