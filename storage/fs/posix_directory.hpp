#pragma once

#include <filesystem>

#include "storage/fs/directory.hpp"

namespace halfmq::storage {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

enum class Access : std::uint8_t { read_write, read_only };

// A directory of the real file system.
class PosixDirectory final : public Directory {
 public:
  // With write access, it durably creates the directory and any missing parents, accessible only to the user.
  explicit PosixDirectory(const std::filesystem::path& path, Access access = Access::read_write);

  // Takes an exclusive lock for the life of this object. False if another process has it.
  [[nodiscard]] bool try_lock();

  [[nodiscard]] std::vector<std::string> list() override;
  [[nodiscard]] std::unique_ptr<File> open(const std::string& name) override;
  [[nodiscard]] std::unique_ptr<File> create(const std::string& name) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& name) override;
  void sync() override;
  [[nodiscard]] std::uint64_t free_bytes() override;
  [[nodiscard]] std::string path_of(const std::string& name) const override { return path_ / name; }

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  Access access_;
};

}  // namespace halfmq::storage
