#pragma once

#include <memory>
#include <optional>

#include "broker/core/common/retention.hpp"
#include "broker/replica/index_gc.hpp"
#include "broker/replica/recovery.hpp"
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
// A follower's state has only what is committed. A leader's runs ahead, and is loaded again if the log loses any of
// that.
//
// It lives on the event loop. A disk failure is thrown there, and the replica cannot be used afterwards. The workers
// must have stopped, or have none of its jobs left, before it is destroyed.
class Replica {
 public:
  using Boundary = storage::LogTail::Boundary;

  Replica(Disk disk, storage::Workers workers, Host& host, const ReplicaOptions& options, Recovered recovered);

  [[nodiscard]] const State& state() const { return *state_; }
  [[nodiscard]] storage::Log& log() { return log_; }
  [[nodiscard]] const storage::Log& log() const { return log_; }
  // For a journal, which applies each record as it appends it to the open batch. Requires is_current().
  [[nodiscard]] State& state_to_write();

  // A majority has synced the log up to here, so no failure can undo it. This node may not be among them yet.
  [[nodiscard]] const Boundary& committed() const { return committed_; }
  // Whether the state has every record of the log.
  [[nodiscard]] bool is_current() const { return !is_reloading_ && applied_.position == log_.tail().sealed_end(); }

  // Closes the open batch.
  void seal(const storage::RaftEntry& entry);
  // Adds the leader's batch, in place of any that has its index and of all after that.
  void add(const storage::Batch& batch);
  // For a node that has stopped leading.
  void drop_open_batch();
  void commit(std::uint64_t index);
  // Starts writing what those calls have changed, unless a write is under way.
  void write();

  // Applies what is committed, loads the pages that readers have missed, and takes a checkpoint if one is due.
  void advance();
  // Whether advance() has left work for the next turn.
  [[nodiscard]] bool has_more() const;
  // True once after a page has been loaded, or after a checkpoint has ended congestion.
  [[nodiscard]] bool take_progress() { return std::exchange(has_progressed_, false); }

  // Deletes the segments and index rows that the last checkpoint has made obsolete, but no segment that has bytes from
  // `keep` on. `uptime` is the current one, and decides which transaction outcomes are past their retention.
  void collect_garbage(Duration uptime, std::optional<storage::Position> keep = {});

  // Rows of outcomes from checkpoints up to this position are past their retention.
  [[nodiscard]] storage::Position outcomes_expired(Duration uptime) const {
    return std::min(saved_start_, state_->trimmed_by(uptime - options_.outcome_retention));
  }

  // Whether the state differed from the leader's when the latest segment opened. Only a bug or bad memory can cause
  // that.
  [[nodiscard]] bool has_diverged() const { return has_diverged_; }

  // Whether the disk is far behind. If so, accept no more messages until there has been progress.
  [[nodiscard]] bool congested() const;
  // The bytes of the log that are not yet both synced and applied.
  [[nodiscard]] std::uint64_t backlog() const;
  // For how long the present write has been under way.
  [[nodiscard]] Duration stalled_for() const { return log_.writing() ? host_.elapsed() - written_at_ : Duration(); }

  // Makes advance() take a final checkpoint. The log must not change afterwards.
  void stop() { stopping_ = true; }
  [[nodiscard]] bool stopped() const;

 private:
  struct PendingCheckpoint {
    storage::Position position;
    storage::Position log_start;
    storage::RowChanges changes;
  };

  void cut(storage::Position position);
  void reload();
  void apply_committed();
  void compare_digest(const storage::Batch& opening);
  void load_pages();
  void checkpoint();
  [[nodiscard]] bool waits_for_checkpoint() const;

  Disk disk_;
  storage::Workers workers_;
  Host& host_;
  ReplicaOptions options_;
  std::shared_ptr<State> state_;  // The workers' jobs keep a state alive that has been replaced.
  storage::Log log_;
  IndexGc index_gc_;

  Boundary committed_;
  Boundary applied_;            // Not counting the open batch.
  storage::Position began_at_;  // How far the log was committed when this broker started.
  storage::Position last_checkpoint_;
  storage::Position saved_start_{};  // The log's start, as the last checkpoint on disk has it.
  std::optional<PendingCheckpoint>
      pending_;            // A checkpoint that waits for the log to be committed and synced up to it.
  Duration written_at_{};  // When the last write began, by Host::elapsed().
  bool checkpointing_ = false;
  bool is_reloading_ = false;
  bool has_progressed_ = false;
  bool has_diverged_ = false;
  bool stopping_ = false;
};

}  // namespace halfmq::broker
