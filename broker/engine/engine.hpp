#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "broker/engine/bodies.hpp"
#include "broker/engine/commit_gate.hpp"
#include "broker/engine/leader.hpp"

namespace halfmq::broker {

struct EngineOptions {
  CoreOptions core;
  storage::LogOptions log;
  CheckpointOptions checkpoints;
  std::uint64_t buffer_bytes = std::uint64_t{512} << 20U;
};

// One node without its sockets: a replica, its leader, and what sessions share. It lives on the event loop, and the
// workers must have stopped before it is destroyed.
class Engine {
 public:
  // Recovers, and so blocks.
  Engine(Disk disk, storage::Workers workers, Host& host, const EngineOptions& options);

  [[nodiscard]] Replica& replica() { return replica_; }
  [[nodiscard]] Leader& leader() { return *leader_; }
  [[nodiscard]] Core& core() { return leader_->core(); }
  [[nodiscard]] storage::Log& log() { return replica_.log(); }
  [[nodiscard]] Host& host() { return host_; }
  [[nodiscard]] CommitGate& gate() { return gate_; }
  [[nodiscard]] Budget& budget() { return budget_; }
  [[nodiscard]] Bodies& bodies() { return bodies_; }

  // Drops the leader, and builds a new one from the state. No session of the old one may be left.
  void replace_leader();

  // Call it after requests, after any worker's job has ended, and by next_deadline().
  void advance();
  [[nodiscard]] Time next_deadline() const { return leader_->next_deadline(); }

  // Calls `resume` once, during the first advance() after a batch was synced, a page or a body was loaded, or memory
  // that somebody waits for was given back.
  void on_progress(std::function<void()> resume) { waiters_.push_back(std::move(resume)); }

  // The longest time that the event loop has spent on one piece of work, during which no other client was served.
  [[nodiscard]] std::chrono::duration<double> longest_turn() const { return longest_turn_; }
  void note_turn(std::chrono::duration<double> took) { longest_turn_ = std::max(longest_turn_, took); }

 private:
  void resume_waiters();

  Host& host_;
  CoreOptions core_options_;
  Replica replica_;
  CommitGate gate_;
  Budget budget_;
  Bodies bodies_;
  std::unique_ptr<Leader> leader_;

  std::vector<std::function<void()>> waiters_;
  storage::Position seen_synced_{};
  bool has_new_bodies_ = false;
  std::chrono::duration<double> longest_turn_{};
};

}  // namespace halfmq::broker
