// A small file that names the log's newest segment. Without it, a log that has lost that segment would look whole.
// A log may lack the file, or have one that is out of date after a crash. These calls block.
#pragma once

#include <optional>

#include "storage/fs/directory.hpp"
#include "storage/log/format.hpp"

namespace halfmq::storage {

inline constexpr auto kNewestName = ".newest";

// The segment's own name must be durable first.
inline void note_newest_segment(Directory& directory, Position base) {
  const auto file = directory.create(kNewestName);
  file->write(0, segment_name(base));
  file->sync();
  directory.sync();
}

[[nodiscard]] inline std::optional<Position> noted_newest_segment(Directory& directory) {
  for (const std::string& name : directory.list()) {
    if (name == kNewestName) return parse_segment_name(directory.open(name)->read(0, 64));
  }
  return std::nullopt;
}

}  // namespace halfmq::storage
