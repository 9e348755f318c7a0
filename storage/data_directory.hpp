#pragma once

#include <filesystem>

#include "storage/fs/posix_directory.hpp"
#include "storage/index/index.hpp"

namespace halfmq::storage {

// The file that marks a directory as a backup.
inline constexpr auto kBackupManifestName = "BACKUP";

// A data directory that is being filled by a restore. No broker opens it until finish() has returned.
class NewDataDirectory {
 public:
  // Throws unless the directory is missing, empty, or left by an interrupted restore.
  explicit NewDataDirectory(const std::filesystem::path& path);

  [[nodiscard]] std::filesystem::path log_path() const { return path_ / "log"; }
  [[nodiscard]] std::filesystem::path index_path() const { return path_ / "index"; }
  void finish();
  // Deletes all that has been written.
  void abandon();

 private:
  std::filesystem::path path_;
  PosixDirectory root_;
};

// A broker's data directory, locked for the life of this object.
class DataDirectory {
 public:
  // Throws if another process has locked the directory, or if it has another format. With write access, it creates what
  // is missing, and finishes a repair that was interrupted after its new log was in place.
  explicit DataDirectory(const std::filesystem::path& path, Access access = Access::read_write);

  // Marks the directory as being of the present format, which older brokers refuse. Call it before the first write.
  void upgrade();

  [[nodiscard]] Directory& log() { return log_; }
  [[nodiscard]] std::string index_path() const { return root_.path_of("index"); }
  // A read-only index shows what is on disk, or is empty if a repair has replaced the log that it describes.
  [[nodiscard]] std::unique_ptr<Index> open_index(Access access);

  // Returns a folder with an empty log/ in it, to which the repair writes its new log.
  [[nodiscard]] std::filesystem::path begin_repair();
  // Swaps the new log in atomically. The old log and index are kept in a folder whose path is returned. This object
  // must not be used afterwards.
  std::filesystem::path commit_repair();
  // If the constructor finished an interrupted repair: the folder that holds the old log and index.
  [[nodiscard]] const std::optional<std::filesystem::path>& resumed_repair() const { return resumed_repair_; }

 private:
  std::filesystem::path finish_repair();

  std::filesystem::path path_;
  PosixDirectory root_;
  PosixDirectory log_;
  std::optional<std::filesystem::path> resumed_repair_;
};

}  // namespace halfmq::storage
