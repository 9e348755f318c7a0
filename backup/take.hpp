#pragma once

#include "backup/files.hpp"

namespace halfmq::backup {

// The broker, and whoever watches.
struct Source {
  std::function<wire::BackupPart(const wire::BackupRequest&)> ask;
  std::function<void(std::uint64_t done, std::uint64_t total)> progress = [](std::uint64_t, std::uint64_t) {};
  std::uint32_t salt = 0;  // A random number.
  std::int64_t now = 0;    // Stored as the time of the backup.
};

struct Taken {
  Manifest manifest;
  std::uint64_t added_bytes = 0;
};

// Makes the directory a backup of the broker as it is now. The directory must be empty, or hold an earlier backup of
// the same history; then only what is new is added, and what the broker has freed is deleted. If this throws or is
// killed, that earlier backup is still whole. Blocks.
Taken take_backup(storage::Directory& directory, const Source& source);

}  // namespace halfmq::backup
