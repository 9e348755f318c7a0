#pragma once

#include "broker/engine/recovery.hpp"
#include "storage/log/survey.hpp"

namespace halfmq::broker {

struct Findings {
  storage::Survey survey;             // Its damage includes what is missing at either end.
  std::vector<record::Topic> topics;  // Each that any segment restates, as it last did.
};

// Reads the whole log against its checksums and the index's checkpoint. Blocks, and changes nothing.
[[nodiscard]] Findings verify(Disk disk);

}  // namespace halfmq::broker
