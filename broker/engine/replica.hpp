#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "broker/core/common/retention.hpp"
#include "broker/engine/index_gc.hpp"
#include "broker/engine/recovery.hpp"
#include "storage/log/log.hpp"

namespace halfmq::broker {

struct ReplicaOptions {
  storage::LogOptions log;
  CheckpointOptions checkpoints;
  Duration outcome_retention = Retention().outcomes;
};

// What every node runs: the log, the state that follows from it, and the checkpoints of that state. It writes no record
// of its own. Its workers write batches, load pages of the index, take checkpoints and delete garbage.
//
// It lives on the event loop. A disk failure is thrown there, and the replica cannot be used afterwards. The workers
// must have stopped before it is destroyed.
class Replica {
 public:
  // A batch of another replica's log. One without records is a mark.
  struct Batch {
    storage::Position position{};
    bool opens_segment = false;
    std::span<const std::string> records;
  };

  // Recovers, and so blocks.
  Replica(Disk disk, storage::Workers workers, Host& host, const ReplicaOptions& options);

  [[nodiscard]] const State& state() const { return *state_; }
  [[nodiscard]] storage::Log& log() { return log_; }
  [[nodiscard]] const storage::Log& log() const { return log_; }

  // No failure can undo the records below this position, so they may be acknowledged, checkpointed and compacted.
  [[nodiscard]] storage::Position committed() const { return log_.synced(); }

  // Applies the batch and starts writing it. It must begin where this log ends, and no write may be under way.
  void follow(const Batch& batch);

  // Deletes the segments and index rows that the last checkpoint has made obsolete. `uptime` is the current one, and
  // decides which transaction outcomes are past their retention.
  void collect_garbage(Duration uptime);
  // Loads the pages that readers have missed, and takes a checkpoint if one is due.
  void advance();
  // True once after a page has been loaded, or after a checkpoint has ended congestion.
  [[nodiscard]] bool take_progress() { return std::exchange(has_progressed_, false); }

  // Whether the disk is far behind. If so, accept no more messages until there has been progress.
  [[nodiscard]] bool congested() const;

  // Makes advance() take a final checkpoint, once the log ends with a mark.
  void stop() { stopping_ = true; }
  [[nodiscard]] bool stopping() const { return stopping_; }
  [[nodiscard]] bool stopped() const;

 private:
  friend class Leader;  // Its journal appends to the log and applies to the state.

  struct PendingCheckpoint {
    storage::Position position;
    storage::Position log_start;
    storage::RowChanges changes;
  };

  Replica(Disk disk, storage::Workers workers, Host& host, const ReplicaOptions& options, Recovered recovered);

  // Starts writing the records that have been appended, or a mark if there are none.
  void write_batch();
  void load_pages();
  void checkpoint();

  storage::Index& index_;
  storage::Workers workers_;
  ReplicaOptions options_;
  std::unique_ptr<State> state_;
  storage::Log log_;
  IndexGc index_gc_;

  storage::Position began_at_;  // Where the log ended when this broker started.
  storage::Position last_checkpoint_;
  storage::Position saved_start_{};           // The log's start, as the last checkpoint on disk has it.
  std::optional<PendingCheckpoint> pending_;  // A checkpoint that waits for the log to be committed up to it.
  bool checkpointing_ = false;
  bool has_progressed_ = false;
  bool stopping_ = false;
};

}  // namespace halfmq::broker
