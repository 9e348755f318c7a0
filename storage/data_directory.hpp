#pragma once

#include <filesystem>

#include "storage/fs/posix_directory.hpp"
#include "storage/index/index.hpp"

namespace halfmq::storage {

// A broker's data directory, locked for the life of this object.
class DataDirectory {
 public:
  // Throws if another process has the directory, or if it is of another format. For writing, it creates what is missing
  // and finishes a repair that was interrupted after its new log was in place.
  explicit DataDirectory(const std::filesystem::path& path, Access access = Access::read_write);

  [[nodiscard]] Directory& log() { return log_; }
  [[nodiscard]] std::string index_path() const { return root_.path_of("index"); }
  // One that is opened only for reading is as it is on disk, or empty if it does not belong to the log.
  [[nodiscard]] std::unique_ptr<Index> open_index(Access access);

  // A repair writes its new log to log/ in the folder that this returns, which is empty.
  [[nodiscard]] std::filesystem::path begin_repair();
  // Puts that log in place in one step. The folder, with the old log and index in it, gets the name that is returned.
  // This object must not be used afterwards.
  std::filesystem::path commit_repair();
  // The folder of an interrupted repair that snapshot this directory has finished, if any.
  [[nodiscard]] const std::optional<std::filesystem::path>& resumed_repair() const { return resumed_repair_; }

 private:
  std::filesystem::path finish_repair();

  std::filesystem::path path_;
  PosixDirectory root_;
  PosixDirectory log_;
  std::optional<std::filesystem::path> resumed_repair_;
};

}  // namespace halfmq::storage
