// The files of a backup: segments of the log, files of outcomes, and a manifest that says which parts of them count.
// The manifest is replaced atomically and last, so what an interrupted run has left beside it does no harm.
//
// These calls block. They throw std::runtime_error, with a message for the operator.
#pragma once

#include <functional>

#include "proto/backup.pb.h"
#include "storage/fs/directory.hpp"
#include "storage/log/batch.hpp"

namespace halfmq::backup {

using Manifest = wire::BackupManifest;
using Rows = google::protobuf::RepeatedPtrField<wire::IndexRow>;

inline constexpr std::uint32_t kBackupFormat = 1;
// A broker sends its rows of outcomes in pages of this many. A shorter page is the last.
inline constexpr int kRowsPerPage = 1024;

[[nodiscard]] bool has_manifest(storage::Directory& directory);
[[nodiscard]] Manifest read_manifest(storage::Directory& directory);
void write_manifest(storage::Directory& directory, const Manifest& manifest);

[[nodiscard]] std::string name_of(const Manifest::Outcomes& outcomes);
// Adds a page to a file of outcomes.
void append_rows(storage::File& file, Manifest::Outcomes& outcomes, const Rows& rows);

// Only checks that each file is there, and is long enough.
void require_files(storage::Directory& directory, const Manifest& manifest);

// Reads a whole backup, and checks every byte of it.
Manifest read_backup(
    storage::Directory& directory, const std::function<void(const Rows&)>& at_rows = [](const Rows&) {},
    const std::function<void(const storage::Batch&)>& at_batch = [](const storage::Batch&) {});

}  // namespace halfmq::backup
