#pragma once

#include "broker/replica/recovery.hpp"
#include "storage/log/survey.hpp"

namespace halfmq::broker {

struct Findings {
  storage::Survey survey;             // Its `damage` includes anything missing from either end of the log.
  std::vector<record::Topic> topics;  // The latest description of each topic that is in any segment's snapshot.
  storage::Position log_start{};      // As the log's own records have it.
  bool is_of_a_cluster = false;
};

// Checks the whole log against its checksums and the index's checkpoint. Blocks, and changes nothing.
[[nodiscard]] Findings verify(Disk disk);

}  // namespace halfmq::broker
