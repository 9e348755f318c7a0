// Builds the state from the disk. These calls block.
#pragma once

#include <deque>
#include <memory>

#include "broker/core/common/host.hpp"
#include "broker/replica/checkpoint.hpp"
#include "broker/state/state.hpp"
#include "proto/peer.pb.h"
#include "storage/log/recovery.hpp"
#include "storage/log/tail.hpp"

namespace halfmq::broker {

struct Disk {
  storage::Directory& log;
  storage::Index& index;
};

struct Loaded {
  std::shared_ptr<State> state = std::make_shared<State>();
  storage::Position checkpoint{};
  storage::Position saved_start{};  // The log's start, as that checkpoint has it.
};

struct Recovered : Loaded {
  storage::RecoveredLog log;
  storage::LogTail::Boundary applied;    // The state is that of this place, and all before it is committed.
  std::deque<storage::Batch> unapplied;  // The rest of the log, which is not known to be committed.
};

[[nodiscard]] bool is_sole_voter(const record::Members& members, std::uint64_t id);

// Loads the checkpoint and replays the log from there, or from its beginning if the index is missing or damaged. The
// whole log is durable on return. Throws LogDamaged.
[[nodiscard]] Recovered recover(Disk disk, const peer::NodeFile& node, Host& host, const CheckpointOptions& options);

// The state as of `until`, which must be committed and synced. It only reads, so the log may grow meanwhile.
[[nodiscard]] Loaded reload(Disk disk, std::uint64_t log_id, storage::Position until);

// Deletes the log and the index. A crash can leave any part of them.
void erase(Disk disk);

void replay(State& state, const storage::Batch& batch);

}  // namespace halfmq::broker
