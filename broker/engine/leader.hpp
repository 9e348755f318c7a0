#pragma once

#include "broker/core/core.hpp"
#include "broker/engine/compactor.hpp"
#include "broker/engine/replica.hpp"

namespace halfmq::broker {

// Everything that writes records: the core, the compactor, and the choice of when a batch ends. It is built from the
// replica's state, and can be dropped between any two turns of the event loop. Sessions must be dropped before it.
class Leader {
 public:
  Leader(Replica& replica, Host& host, const CoreOptions& options);

  [[nodiscard]] Core& core() { return core_; }

  // Starts writing the open batch, unless a write is under way. A log that has been quiet for a moment gets a mark; see
  // storage::Log::marked().
  void write_log();
  // Lets the core and the compactor act.
  void advance();
  [[nodiscard]] Time next_deadline() const;

  // Whether a write has been under way for so long that clients are timing out.
  [[nodiscard]] bool disk_is_stalled() const;

 private:
  void watch_space();

  Replica& replica_;
  storage::Log& log_;
  Host& host_;
  Core core_;
  Compactor compactor_;
  Time mark_at_;
  Duration written_at_;    // When the last write began, by Host::elapsed().
  Duration measure_at_{};  // The uptime at which to measure the free space again.
};

}  // namespace halfmq::broker
