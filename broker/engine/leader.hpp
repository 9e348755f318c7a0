#pragma once

#include "broker/core/core.hpp"
#include "broker/engine/bodies.hpp"
#include "broker/engine/commit_gate.hpp"
#include "broker/engine/compactor.hpp"
#include "broker/engine/selectable_cache.hpp"
#include "broker/raft/node.hpp"

namespace halfmq::broker {

// Everything that writes records: the core, the compactor, and the choice of when a batch ends. It is built from the
// replica's state, and can be dropped between any two turns of the event loop. Sessions must be dropped before it.
class Leader {
 public:
  // The node must lead, and its replica must be current.
  Leader(Node& node, Bodies& bodies, Host& host, const CoreOptions& options);

  [[nodiscard]] Core& core() { return core_; }
  [[nodiscard]] CommitGate& gate() { return gate_; }

  // Proposes the open batch, once the last one is committed. A log that has been quiet for a moment gets a mark; see
  // storage::Log::marked(). With no batch to wait for, held frames wait for a question to the voters.
  void propose();
  void open_gate();
  void take_in_reads() { selectables_.catch_up(); }
  // Lets the core and the compactor act.
  void advance();
  [[nodiscard]] Time next_deadline() const;

  // Begins to take that node out of the cluster. May throw a Refusal.
  void remove_node(const std::string& address);

  // A leader that is winding down starts no work of its own, since timers that keep falling due would keep the log from
  // ever ending. It is quiet once the log ends with a mark, all of it is committed, and no frame is held.
  void wind_down(bool is_winding_down) { is_winding_down_ = is_winding_down; }
  [[nodiscard]] bool is_quiet() const { return log_.marked() && is_all_committed() && gate_.is_clear(); }

 private:
  [[nodiscard]] bool is_all_committed() const { return replica_.committed().position == log_.tail().sealed_end(); }
  [[nodiscard]] bool propose_batch();
  void record_members(const record::Members& members);
  void watch_space();

  Node& node_;
  Replica& replica_;
  storage::Log& log_;
  Host& host_;
  CommitGate gate_;
  SelectableCache selectables_;
  Core core_;
  Compactor compactor_;
  Time mark_at_;
  Duration measure_at_{};  // The uptime at which to measure the free space again.
  std::uint64_t question_ = 0;
  bool is_winding_down_ = false;
};

}  // namespace halfmq::broker
