#pragma once

#include <memory>

#include "broker/core/common/host.hpp"
#include "broker/engine/checkpoint.hpp"
#include "broker/state/state.hpp"
#include "storage/log/recovery.hpp"

namespace halfmq::broker {

struct Disk {
  storage::Directory& log;
  storage::Index& index;
};

struct Recovered {
  std::unique_ptr<State> state = std::make_unique<State>();
  storage::RecoveredLog log;
  storage::Position checkpoint{};
  storage::Position saved_start{};  // The log's start, according to that checkpoint.
};

// Loads the checkpoint and replays the log from there, or from its beginning if the index is missing or damaged.
// Blocks. On return, every record that the state reflects is durable. Throws LogDamaged.
[[nodiscard]] Recovered recover(Disk disk, Host& host, const CheckpointOptions& options);

}  // namespace halfmq::broker
