// Reads all that can be read of a log that may be damaged. It blocks, and changes nothing.
#pragma once

#include <string>

#include "storage/log/segment_reader.hpp"

namespace halfmq::storage {

struct Damage {
  Position end{};
  std::string description;  // Names the file and the bytes.
};

struct Survey {
  std::vector<Position> segments;
  Position end{};  // The end of the last batch that verifies.
  std::uint64_t id = 0;
  std::uint64_t records = 0;
  bool has_torn_tail = false;
  std::vector<Damage> damage;
};

[[nodiscard]] Survey survey_log(Directory& directory, const RecordVisitor& visitor);

}  // namespace halfmq::storage
