#pragma once

#include <functional>
#include <memory>
#include <string>

#include "broker/repair/verify.hpp"

namespace halfmq::broker {

// Called with one line of text for each thing that is lost.
using LossReport = std::function<void(const std::string&)>;

// Rebuilds as much of the state as the checkpoint and the intact records allow. It writes checkpoints that skip the
// damage, so the index must be a copy. Blocks. May throw IndexDamaged.
[[nodiscard]] std::unique_ptr<State> salvage_state(Disk disk, const Findings& findings, const LossReport& report);

}  // namespace halfmq::broker
