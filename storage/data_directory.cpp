#include "storage/data_directory.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include <fcntl.h>
#include <cstdio>
#include "storage/index/leveldb_index.hpp"
#include "storage/log/format.hpp"

namespace halfmq::storage {
namespace {

namespace fs = std::filesystem;

constexpr auto kRepairFolder = "repair.tmp";
// While a repaired log has this file, the index beside it still describes the old log.
constexpr auto kRepairedMark = ".repaired";

constexpr auto kRestoring = "restoring";

// The first line of FORMAT. Nothing if there is no such file.
std::optional<std::string> format_of(PosixDirectory& root) {
  if (!fs::exists(root.path_of("FORMAT"))) return std::nullopt;
  const std::string found = root.open("FORMAT")->read(0, 64);
  return found.substr(0, found.find_first_of("\r\n"));
}

void lock(PosixDirectory& root, const fs::path& path) {
  if (!root.try_lock())
    throw std::runtime_error(fmt::format("the data directory {} is in use by another broker", path.string()));
}

fs::path damaged_folder(const fs::path& path, int number) { return path / fmt::format("damaged-{}", number); }

std::string format_name(std::uint32_t format) { return fmt::format("halfmq {}", format); }

// Locks the directory and checks its format, before anything else in it is touched. Returns the log's path.
std::filesystem::path claim(PosixDirectory& root, const fs::path& path, Access access) {
  lock(root, path);
  if (fs::exists(path / kBackupManifestName)) {
    throw std::runtime_error(
        fmt::format("{} holds a backup; 'halfmq-broker restore' makes a data directory from it", path.string()));
  }

  const std::string ours = format_name(kFormatVersion);
  if (const auto found = format_of(root)) {
    if (found == kRestoring)
      throw std::runtime_error(fmt::format("a restore into {} was interrupted; run it again", path.string()));
    if (found != ours && found != format_name(1)) {
      throw std::runtime_error(
          fmt::format("the data directory {} has format '{}'; this broker reads '{}'", path.string(), *found, ours));
    }
    if (!fs::exists(path / "log") && fs::exists(path / "index"))
      throw LogDamaged(fmt::format("{} is missing", (path / "log").string()), {});
  } else if (access == Access::read_write) {
    replace_file(root, "FORMAT", ours + "\n");
  }
  if (access == Access::read_write) root.sync();
  return path / "log";
}

}  // namespace

NewDataDirectory::NewDataDirectory(const fs::path& path) : path_(path), root_(path) {
  lock(root_, path);
  if (format_of(root_) == kRestoring) abandon();
  for (const std::string& name : root_.list()) {
    if (name != "lost+found" && name != "FORMAT.new")
      throw std::runtime_error(
          fmt::format("{} is not empty: it has {}. A restore needs a new or empty directory", path.string(), name));
  }
  replace_file(root_, "FORMAT", std::string(kRestoring) + "\n");
}

void NewDataDirectory::finish() { replace_file(root_, "FORMAT", format_name(kFormatVersion) + "\n"); }

void NewDataDirectory::abandon() {
  fs::remove_all(index_path());
  fs::remove_all(log_path());
  root_.sync();
  root_.remove("FORMAT");
}

DataDirectory::DataDirectory(const fs::path& path, Access access)
    : path_(path), root_(path, access), log_(claim(root_, path, access), access) {
  if (access == Access::read_only) return;
  if (fs::exists(path / "log" / kRepairedMark)) resumed_repair_ = finish_repair();
  fs::remove_all(path / kRepairFolder);
}

void DataDirectory::upgrade() {
  const std::string ours = format_name(kFormatVersion);
  if (!root_.open("FORMAT")->read(0, 64).starts_with(ours)) replace_file(root_, "FORMAT", ours + "\n");
}

std::unique_ptr<Index> DataDirectory::open_index(Access access) {
  if (access == Access::read_write) return open_leveldb_index(index_path());
  return read_leveldb_index(fs::exists(path_ / "log" / kRepairedMark) ? "" : index_path());
}

fs::path DataDirectory::begin_repair() {
  const PosixDirectory target(path_ / kRepairFolder / "log");
  return path_ / kRepairFolder;
}

fs::path DataDirectory::commit_repair() {
  upgrade();
  const fs::path fresh = path_ / kRepairFolder / "log";
  PosixDirectory target(fresh);
  target.create(kRepairedMark)->sync();
  target.sync();
  if (::renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, (path_ / "log").c_str(), RENAME_EXCHANGE) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot put the new log in place; nothing was changed");
  return finish_repair();
}

// Each step can be repeated, so that the next start can finish the work after a crash.
fs::path DataDirectory::finish_repair() {
  root_.sync();
  int number = 1;
  while (fs::exists(damaged_folder(path_, number))) ++number;
  if (fs::exists(path_ / kRepairFolder)) {
    if (fs::exists(index_path())) fs::rename(index_path(), path_ / kRepairFolder / "index");
    PosixDirectory(path_ / kRepairFolder).sync();
    fs::rename(path_ / kRepairFolder, damaged_folder(path_, number++));
  }
  fs::remove_all(index_path());  // It is still here only if somebody has removed the repair's folder.
  root_.sync();
  PosixDirectory log(path_ / "log");
  log.remove(kRepairedMark);
  log.sync();
  return damaged_folder(path_, number - 1);
}

}  // namespace halfmq::storage
