#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "broker/engine/leader.hpp"

namespace halfmq::broker {

struct EngineOptions {
  CoreOptions core;
  storage::LogOptions log;
  CheckpointOptions checkpoints;
  std::uint64_t buffer_bytes = std::uint64_t{512} << 20U;
  ClusterOptions cluster;
};

// One node without its sockets: a member of the cluster, a leader while it is elected, and what sessions share. It
// lives on the event loop, and the workers must have stopped before it is destroyed.
class Engine {
 public:
  // What the engine's owner has to do about sessions. Only advance(), resign() and drop_leader() change it.
  enum class Stage : std::uint8_t {
    following,  // Open none.
    serving,
    resigning,  // Drain them, and open no more. The stage goes back to serving if no other node takes over.
    deposed,    // Destroy them without sending another byte, and then call drop_leader(). Nothing advances until then.
  };

  // Recovers, and so blocks. Without peers, `network` may be null.
  Engine(Disk disk, storage::Workers workers, Host& host, const EngineOptions& options, Network* network = nullptr);

  [[nodiscard]] Stage stage() const;
  [[nodiscard]] Node& node() { return node_; }
  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] Replica& replica() { return node_.replica(); }
  [[nodiscard]] storage::Log& log() { return replica().log(); }
  [[nodiscard]] Host& host() { return host_; }
  [[nodiscard]] Budget& budget() { return budget_; }

  // These four exist in every stage but `following`.
  [[nodiscard]] Leader& leader() { return *leader_; }
  [[nodiscard]] Core& core() { return leader_->core(); }
  [[nodiscard]] CommitGate& gate() { return leader_->gate(); }
  [[nodiscard]] Bodies& bodies() { return bodies_; }

  // No session may be left. If the node still leads, the next advance() builds a new leader from the state.
  void drop_leader();
  // Hands over to the voter at that address, or to the fittest. False if there is none that could take over.
  bool resign(const std::string& address = "");

  // Hands over if it can, and closes the log. Call it once no session is left.
  void stop();
  [[nodiscard]] bool stopped() const { return !leader_ && node_.stopped(); }

  // Call it after requests, peers' frames and workers' jobs, and by next_deadline().
  void advance();
  [[nodiscard]] Time next_deadline() const;

  // Calls `resume` once, during the first advance() after a batch was synced or committed, a page or a body was loaded,
  // or memory that somebody waits for was released.
  void on_progress(std::function<void()> resume) { waiters_.push_back(std::move(resume)); }

  // The last few elections that this node has learnt of, newest first.
  [[nodiscard]] const std::deque<wire::Cluster::Election>& elections() const { return elections_; }

  // The longest that the event loop has spent on one piece of work, during which no client was served.
  [[nodiscard]] std::chrono::duration<double> longest_turn() const { return longest_turn_; }
  void note_turn(std::chrono::duration<double> took) { longest_turn_ = std::max(longest_turn_, took); }

 private:
  // A handover that is under way.
  struct Resignation {
    std::uint64_t successor = 0;
    Duration give_up_at{};
    bool has_asked = false;
  };

  void note_election();
  void lead_if_elected();
  [[nodiscard]] bool has_warned_of_pause();
  void lead();
  void hand_over(Resignation& resignation);
  void stop_if_due();
  void resume_waiters();

  Host& host_;
  CoreOptions core_options_;
  Node node_;
  Budget budget_;
  Bodies bodies_;
  std::unique_ptr<Leader> leader_;
  std::uint64_t term_ = 0;  // The leader's.
  bool is_deposed_ = false;
  std::optional<Resignation> resignation_;
  Duration next_resignation_{};  // A leader whose disk is in trouble tries again then.
  std::optional<Duration> stop_by_;
  std::uint64_t paused_term_ = 0;
  Duration lead_at_{};  // By then, the followers have been told of the pause in that term.

  std::vector<std::function<void()>> waiters_;
  std::pair<storage::Position, storage::Position> seen_;  // How far the log was synced and committed.
  bool has_new_bodies_ = false;
  std::chrono::duration<double> longest_turn_{};
  std::deque<wire::Cluster::Election> elections_;
};

}  // namespace halfmq::broker
