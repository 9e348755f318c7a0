#pragma once

#include "broker/repair/salvage.hpp"

namespace halfmq::broker {

struct Repaired {
  std::uint64_t messages = 0;
  std::vector<std::string> losses;
};

// Copies everything that is still needed and intact to a new log in `target`. Each message has its own checksum, so
// where a checkpoint covers the damaged part of the log, only the damaged messages are lost. The index is written to,
// so it must be a copy. Blocks.
[[nodiscard]] Repaired repair(Disk damaged, const Findings& findings, storage::Directory& target, Host& host);

}  // namespace halfmq::broker
