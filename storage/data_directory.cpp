#include "storage/data_directory.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "storage/log_format.hpp"

namespace halfmq::storage {
namespace {

// Locks the directory and checks its format, before anything else in it is touched. Returns the log's path.
std::filesystem::path claim(PosixDirectory& root, const std::filesystem::path& path) {
  if (!root.try_lock()) {
    throw std::runtime_error(fmt::format("the data directory {} is in use by another broker", path.string()));
  }

  const std::string ours = fmt::format("halfmq {}", kFormatVersion);
  if (std::filesystem::exists(path / "FORMAT")) {
    std::string found = root.open("FORMAT")->read(0, 64);
    found = found.substr(0, found.find_first_of("\r\n"));
    if (found != ours) {
      throw std::runtime_error(
          fmt::format("the data directory {} has format '{}'; this broker reads '{}'", path.string(), found, ours));
    }
  } else {
    const auto file = root.create("FORMAT.new");
    file->write(0, ours + "\n");
    file->sync();
    root.rename("FORMAT.new", "FORMAT");
  }
  root.sync();
  return path / "log";
}

}  // namespace

DataDirectory::DataDirectory(const std::filesystem::path& path) : root_(path), log_(claim(root_, path)) {}

}  // namespace halfmq::storage
