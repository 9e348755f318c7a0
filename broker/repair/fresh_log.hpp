#pragma once

#include "broker/repair/restore.hpp"
#include "broker/replica/checkpoint.hpp"
#include "proto/framing.hpp"
#include "storage/log/log.hpp"

namespace halfmq::broker {

// Writes a new log that begins with a given state. Its calls block.
class FreshLog {
 public:
  FreshLog(storage::Directory& directory, Host& host, std::uint64_t id, storage::Position start,
           std::string_view snapshot)
      : host_(host),
        tail_({start, {}}, std::nullopt, storage::LogOptions{}.segment_bytes),
        writer_(directory, id),
        journal_(opened(state_, snapshot, start), tail_, host) {
    journal_.open_segment();
  }

  [[nodiscard]] const State& state() const { return state_; }

  void write(record::Record& record, std::string_view payload = {}) {
    journal_.write(record, payload);
    if (tail_.unsealed_bytes() >= kBatchBytes) flush();
  }

  void hold() { record_restore(journal_, host_); }

  // Everything written is durable on return.
  void finish() {
    if (tail_.unsealed_bytes() > 0) flush();
    flush();  // A mark.
  }

 private:
  static constexpr std::size_t kBatchBytes = std::size_t{4} << 20U;

  static State& opened(State& state, std::string_view encoded, storage::Position start) {
    record::Record record;
    record::Snapshot& snapshot = *record.mutable_snapshot();
    wire::decode(encoded, snapshot);
    snapshot.clear_trims();
    snapshot.clear_members();  // Positions have moved, so the log no longer fits its cluster's.
    snapshot.add_trims()->set_start(raw(start));
    state.apply(record, {});
    return state;
  }

  void flush() {
    const storage::Batch batch = tail_.seal({});
    writer_.write({&batch, 1}, static_cast<std::uint32_t>(host_.random()));
    tail_.trim(batch.end(), 0);
    // The state serves only to write each segment's snapshot, so its rows are discarded.
    std::ignore = take_checkpoint(state_, {});
    checkpoint_written(state_);
    for (auto* table : state_.cached_tables()) table->trim(0);
  }

  Host& host_;
  State state_;
  storage::LogTail tail_;
  storage::LogWriter writer_;
  Journal journal_;
};

}  // namespace halfmq::broker
