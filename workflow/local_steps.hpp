#pragma once

#include <span>

#include "workflow/barrier.hpp"

namespace halfmq::client {

// Runs the commands of sagas and of TCC, each through the barrier and in a transaction that commits at once.
// Thread-safe.
class LocalSteps {
 public:
  LocalSteps(const AttachedDatabase& attached, Sender& sender, const Barrier& barrier, TransactOptions options)
      : attached_(attached), sender_(sender), barrier_(barrier), options_(options) {}

  // Returns one report for each command, in order. The commands share a transaction. If that fails as a whole, other
  // than by an outage, they are run one by one.
  [[nodiscard]] wire::Reports run(std::span<const wire::Command> commands) const;

 private:
  const AttachedDatabase& attached_;
  Sender& sender_;
  const Barrier& barrier_;
  TransactOptions options_;
};

// Returns a failure report if the command is for a step that belongs to another database.
[[nodiscard]] std::optional<wire::Report> misdirected(const wire::Command& command, const AttachedDatabase& attached);

}  // namespace halfmq::client
