// The seam between the log and the file system. Every failure is a std::system_error that names the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace halfmq::storage {

// An open file. One thread uses it at a time.
class File {
 public:
  virtual ~File() = default;

  [[nodiscard]] virtual std::uint64_t size() = 0;

  // Returns fewer bytes than asked only at the end of the file.
  [[nodiscard]] virtual std::string read(std::uint64_t offset, std::size_t bytes) = 0;

  // Hints that those bytes will not be read again soon.
  virtual void uncache(std::uint64_t /*offset*/, std::uint64_t /*bytes*/) {}

  // Until sync() returns, power loss may keep any part of these changes, or none.
  virtual void write(std::uint64_t offset, std::string_view bytes) = 0;
  // Like write(), where the file holds only zeros, if anything, from `offset` on. It may add zeros after the parts.
  virtual void append(std::uint64_t offset, std::span<const std::string_view> parts) = 0;
  virtual void truncate(std::uint64_t size) = 0;

  // Makes later appends cheaper, by allocating or zero-filling space past the last append. A failure is ignored.
  enum class Room : std::uint8_t { allocated, written };
  virtual void make_room(std::uint64_t offset, std::size_t bytes, Room room) = 0;

  // A failure leaves the contents in doubt. Do not try again: a second call can succeed without writing anything.
  virtual void sync() = 0;
};

// A flat directory of files. Thread-safe.
class Directory {
 public:
  virtual ~Directory() = default;

  [[nodiscard]] virtual std::vector<std::string> list() = 0;
  [[nodiscard]] virtual std::unique_ptr<File> open(const std::string& name) = 0;

  // create() and rename() replace any file of that name. Power loss may undo either until sync() returns.
  [[nodiscard]] virtual std::unique_ptr<File> create(const std::string& name) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  // Power loss may undo this until sync() returns.
  virtual void remove(const std::string& name) = 0;

  virtual void sync() = 0;

  // The free space of the directory's file system.
  [[nodiscard]] virtual std::uint64_t free_bytes() = 0;

  // How an error message should name the file.
  [[nodiscard]] virtual std::string path_of(const std::string& name) const = 0;
};

// Durably gives a small file new contents. A crash leaves the old ones or the new.
inline void replace_file(Directory& directory, const std::string& name, std::string_view contents) {
  const auto file = directory.create(name + ".new");
  file->write(0, contents);
  file->sync();
  directory.rename(name + ".new", name);
  directory.sync();
}

}  // namespace halfmq::storage
