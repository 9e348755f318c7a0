#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "broker/core/core.hpp"
#include "broker/engine/bodies.hpp"
#include "broker/engine/checkpoint.hpp"
#include "broker/engine/compactor.hpp"
#include "broker/engine/index_gc.hpp"
#include "broker/engine/recovery.hpp"
#include "storage/log/log.hpp"

namespace halfmq::broker {

struct EngineOptions {
  CoreOptions core;
  storage::LogOptions log;
  CheckpointOptions checkpoints;
  std::uint64_t buffer_bytes = std::uint64_t{512} << 20U;
};

// Runs the core on a disk: has its records written, its pages loaded, its checkpoints taken and its garbage
// deleted, all by workers.
//
// Lives on the event loop. A failure of the disk is thrown there, by a worker or by advance(), and is the end of the
// engine. The workers must have stopped before it is destroyed.
class Engine {
 public:
  // Recovers, and so blocks.
  Engine(Disk disk, storage::Workers workers, Host& host, const EngineOptions& options);

  [[nodiscard]] Core& core() { return core_; }
  [[nodiscard]] Host& host() { return host_; }
  [[nodiscard]] storage::Log& log() { return log_; }

  [[nodiscard]] Budget& budget() { return budget_; }
  [[nodiscard]] Bodies& bodies() { return bodies_; }

  // Call it after requests, after any worker's job has ended, and by next_deadline().
  void advance();
  [[nodiscard]] Time next_deadline() const;

  // Calls `resume` once, during the first advance() after a batch became durable, a page or a body was loaded, or
  // memory that somebody waits for was given back.
  void on_progress(std::function<void()> resume) { waiters_.push_back(std::move(resume)); }

  // The disk is far behind. Take no more messages until there has been progress.
  [[nodiscard]] bool congested() const;
  // A write has been under way for so long that clients are timing out.
  [[nodiscard]] bool disk_is_stalled() const;

  // The longest that the event loop has spent on one piece of work, during which no client was served.
  [[nodiscard]] std::chrono::duration<double> longest_turn() const { return longest_turn_; }
  void note_turn(std::chrono::duration<double> took) { longest_turn_ = std::max(longest_turn_, took); }

  // Has advance() end the log with a mark and a checkpoint. Make no requests after this.
  void stop() { stopping_ = true; }
  [[nodiscard]] bool stopped() const;

 private:
  struct PendingCheckpoint {
    storage::Position position;
    storage::Position log_start;
    storage::RowChanges changes;
  };

  Engine(Disk disk, storage::Workers workers, Host& host, const EngineOptions& options, Recovered recovered);

  void resume_waiters();
  void write_log();
  void load_pages();
  void checkpoint();
  void mind_space();

  storage::Index& index_;
  storage::Workers workers_;
  Host& host_;
  CheckpointOptions options_;
  std::unique_ptr<State> state_;
  storage::Log log_;
  Budget budget_;
  Bodies bodies_;
  Core core_;
  Compactor compactor_;
  IndexGc index_gc_;
  Duration outcome_retention_;

  std::vector<std::function<void()>> waiters_;
  storage::Position seen_durable_{};
  bool has_progressed_ = false;
  Time mark_at_;
  Duration written_at_{};
  storage::Position began_at_;  // Where the log ended when this broker started.
  storage::Position last_checkpoint_;
  storage::Position saved_start_{};  // Of the log, as a checkpoint on disk has it.
  Duration measure_at_{};
  std::optional<PendingCheckpoint> pending_;  // Taken, and waiting for the log to be durable.
  std::chrono::duration<double> longest_turn_{};
  bool checkpointing_ = false;
  bool stopping_ = false;
};

}  // namespace halfmq::broker
