#include "backup/files.hpp"

#include <fmt/format.h>

#include <set>

#include "storage/data_directory.hpp"
#include "storage/log/checksummed.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::backup {
namespace {

using storage::kBackupManifestName;
using storage::Position;

[[noreturn]] void fail_as_damaged(std::string_view what) {
  throw std::runtime_error(fmt::format("the backup is damaged: {}", what));
}

void read_rows(storage::Directory& directory, const Manifest::Outcomes& outcomes,
               const std::function<void(const Rows&)>& visit) {
  const auto file = directory.open(name_of(outcomes));
  for (std::uint64_t at = 0; at < outcomes.bytes();) {
    const std::uint64_t size = storage::load<storage::U32>(file->read(at, sizeof(storage::U32)));
    const auto bytes =
        storage::without_checksum(file->read(at + sizeof(storage::U32), std::min(size, outcomes.bytes())));
    wire::BackupPart page;
    if (at + sizeof(storage::U32) + size > outcomes.bytes() || !bytes || !page.ParseFromString(*bytes))
      fail_as_damaged(fmt::format("{} does not verify at byte {}", directory.path_of(name_of(outcomes)), at));
    visit(page.outcomes());
    at += sizeof(storage::U32) + size;
  }
}

}  // namespace

bool has_manifest(storage::Directory& directory) {
  return std::ranges::count(directory.list(), kBackupManifestName) > 0;
}

Manifest read_manifest(storage::Directory& directory) {
  if (!has_manifest(directory))
    throw std::runtime_error(
        fmt::format("this is not a backup: {} is missing", directory.path_of(kBackupManifestName)));
  const auto file = directory.open(kBackupManifestName);
  const auto bytes = storage::without_checksum(file->read(0, file->size()));
  Manifest manifest;
  if (!bytes || !manifest.ParseFromString(*bytes) || manifest.format() == 0)
    fail_as_damaged(directory.path_of(kBackupManifestName) + " does not verify");
  if (manifest.format() > kBackupFormat) {
    throw std::runtime_error(
        fmt::format("the backup has format {}; this version reads format {}", manifest.format(), kBackupFormat));
  }
  return manifest;
}

void write_manifest(storage::Directory& directory, const Manifest& manifest) {
  replace_file(directory, kBackupManifestName, storage::with_checksum(manifest.SerializeAsString()));
}

std::string name_of(const Manifest::Outcomes& outcomes) { return fmt::format("{}.outcomes", outcomes.number()); }

void append_rows(storage::File& file, Manifest::Outcomes& outcomes, const Rows& rows) {
  wire::BackupPart page;
  for (const wire::IndexRow& row : rows) {
    if (!row.value().empty()) *page.add_outcomes() = row;
  }
  if (page.outcomes().empty()) return;
  std::string bytes = std::string(sizeof(storage::U32), '\0') + storage::with_checksum(page.SerializeAsString());
  storage::store(storage::U32(static_cast<std::uint32_t>(bytes.size() - sizeof(storage::U32))), bytes);
  file.write(outcomes.bytes(), bytes);
  outcomes.set_bytes(outcomes.bytes() + bytes.size());
}

void require_files(storage::Directory& directory, const Manifest& manifest) {
  const std::vector<std::string> listed = directory.list();
  const std::set<std::string> names(listed.begin(), listed.end());
  const auto require = [&](const std::string& name, std::uint64_t bytes, std::string_view otherwise) {
    if (!names.contains(name)) fail_as_damaged(directory.path_of(name) + " is missing");
    if (directory.open(name)->size() < bytes) fail_as_damaged(fmt::format("{} {}", directory.path_of(name), otherwise));
  };
  for (const auto& outcomes : manifest.outcomes()) require(name_of(outcomes), outcomes.bytes(), "is cut short");
  const auto bases = storage::list_segments(directory);
  for (Position base{manifest.start()}; raw(base) < manifest.end();) {
    const auto next = std::ranges::upper_bound(bases, base);
    const Position end = std::min(next != bases.end() ? *next : Position{UINT64_MAX}, Position{manifest.end()});
    require(storage::segment_name(base), end - base, "is cut short, or the next file is missing");
    base = end;
  }
}

Manifest read_backup(storage::Directory& directory, const std::function<void(const Rows&)>& at_rows,
                     const std::function<void(const storage::Batch&)>& at_batch) try {
  Manifest manifest = read_manifest(directory);
  if (manifest.end() == 0) throw std::runtime_error("the backup was interrupted before its first run had finished");
  require_files(directory, manifest);
  for (const auto& outcomes : manifest.outcomes()) read_rows(directory, outcomes, at_rows);
  storage::read_batches(
      directory, Position{manifest.start()}, Position{manifest.end()}, [&](const storage::Batch& batch) {
        if (batch.opens_segment &&
            storage::SegmentReader(directory, batch.position).header().log_id != manifest.log_id())
          fail_as_damaged(directory.path_of(storage::segment_name(batch.position)) + " belongs to another broker");
        at_batch(batch);
      });
  return manifest;
} catch (const storage::LogDamaged& damage) {
  fail_as_damaged(damage.what());
}

}  // namespace halfmq::backup
