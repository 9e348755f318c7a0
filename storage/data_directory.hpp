#pragma once

#include <filesystem>

#include "storage/posix_directory.hpp"

namespace halfmq::storage {

// A broker's data directory, locked for the life of this object.
class DataDirectory {
 public:
  // Creates what is missing. Throws if another process has the directory, or if it is of another format.
  explicit DataDirectory(const std::filesystem::path& path);

  [[nodiscard]] Directory& log() { return log_; }
  [[nodiscard]] std::string index_path() const { return root_.path_of("index"); }

 private:
  PosixDirectory root_;
  PosixDirectory log_;
};

}  // namespace halfmq::storage
