#pragma once

#include <thread>

#include "workflow/barrier.hpp"
#include "workflow/prepared_branches.hpp"

namespace halfmq::client {

// A participant's side of two-phase commit. Thread-safe.
//
// A branch joins before it prepares, so the broker knows of every prepared transaction. But a rollback can overtake the
// prepare, and then finds nothing. So a thread looks for such orphans, and asks the broker what to do with them.
class TwoPhase {
 public:
  TwoPhase(const Attachment& attachment, Sender& sender, const Barrier& barrier)
      : attachment_(attachment), sender_(sender), barrier_(barrier), branches_(attachment.database()) {}

  // Fails if the database cannot take part. Starts looking for orphans.
  Status open();

  // Runs the action through the barrier, and prepares what it has done.
  [[nodiscard]] wire::Report prepare(const wire::Command& command, Isolation isolation);

  // Phase two. It bypasses the barrier, whose row the prepared transaction itself has locked.
  [[nodiscard]] wire::Report finish(const wire::Command& command);

 private:
  [[nodiscard]] Xid xid_of(const wire::Command& command) const;
  void watch(const std::stop_token& stop);
  void settle_orphans(std::span<const Xid> suspects);

  const Attachment& attachment_;
  Sender& sender_;
  const Barrier& barrier_;
  PreparedBranches branches_;
  std::jthread watcher_;
};

}  // namespace halfmq::client
