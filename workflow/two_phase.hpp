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
  TwoPhase(const AttachedDatabase& attached, Sender& sender, const Barrier& barrier)
      : attached_(attached), sender_(sender), barrier_(barrier), branches_(attached.database()) {}

  // Starts looking for orphans. If the service `prepares`, this fails unless the database supports two-phase commit.
  // Otherwise it looks only if an earlier version of the service has left prepared transactions.
  Status open(bool prepares);

  // Runs the action through the barrier, and prepares what it has done. A repeat returns the same report, or fails at
  // once if the transaction is under way and this process does not have its report.
  [[nodiscard]] wire::Report prepare(const wire::Command& command, Isolation isolation);

  // Phase two. It bypasses the barrier, whose row the prepared transaction itself has locked.
  [[nodiscard]] wire::Report finish(const wire::Command& command);

 private:
  [[nodiscard]] Xid xid_of(const wire::Command& command) const;
  void forget_reports(const std::set<Xid>& listed, Clock::time_point listed_at);
  void watch(const std::stop_token& stop);
  void settle_orphans(std::span<const Xid> suspects);

  const AttachedDatabase& attached_;
  Sender& sender_;
  const Barrier& barrier_;
  PreparedBranches branches_;
  std::mutex mutex_;
  // The reports of the transactions that this process has prepared. Their step rows cannot be read until they commit.
  std::map<Xid, std::pair<wire::Report, Clock::time_point>> reports_;
  std::jthread watcher_;
};

}  // namespace halfmq::client
