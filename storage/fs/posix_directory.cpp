#include "storage/fs/posix_directory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <system_error>
#include <utility>

namespace halfmq::storage {
namespace {

namespace fs = std::filesystem;

// Makes a system call, again if a signal interrupts it, and turns failure into an exception.
template <class Call>
auto checked(std::string_view action, const fs::path& path, Call call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    const int error = errno;
    if (error != EINTR) {
      throw std::system_error(error, std::generic_category(), fmt::format("cannot {} {}", action, path.string()));
    }
  }
}

void write_fully(const fs::path& path, int descriptor, std::uint64_t offset, std::string_view bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const auto at = static_cast<off_t>(offset + done);
    done += static_cast<std::size_t>(
        checked("write", path, [&] { return ::pwrite(descriptor, &bytes[done], bytes.size() - done, at); }));
  }
}

fs::path create_durably(const fs::path& path) {
  if (fs::exists(path)) return path;
  const fs::path parent = fs::absolute(path).parent_path();
  create_durably(parent);
  checked("create", path, [&] { return ::mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST ? 0 : -1; });
  const Descriptor descriptor(parent, O_RDONLY | O_DIRECTORY);
  checked("sync", parent, [&] { return ::fsync(descriptor.get()); });
  return path;
}

// Appends with O_DIRECT. The page cache would cost a copy and memory that nobody reads, since consumers that keep up
// are served from the log's tail. Direct I/O takes whole blocks, so the last partial block is kept and written again.
class DirectAppender {
 public:
  static constexpr std::size_t kBlock = 4096;

  explicit DirectAppender(fs::path path) : path_(std::move(path)), descriptor_(path_, O_RDWR) {
    ::fcntl(descriptor_.get(), F_SETFL, O_DIRECT);  // A file system that has no such mode uses the cache.
  }

  void append(File& file, std::uint64_t offset, std::span<const std::string_view> parts) {
    std::size_t filled = offset % kBlock;
    if (offset != end_) file.read(offset - filled, filled).copy(buffer_.data(), filled);
    std::uint64_t at = offset - filled;
    for (std::string_view part : parts) {
      while (!part.empty()) {
        const std::size_t copied = part.copy(&buffer_[filled], buffer_.size() - filled);
        part.remove_prefix(copied);
        filled += copied;
        if (filled < buffer_.size()) continue;
        write_buffer(at, filled);
        at += std::exchange(filled, 0);
      }
    }
    std::fill(buffer_.begin() + filled, buffer_.begin() + rounded_up(filled), '\0');
    write_buffer(at, rounded_up(filled));
    std::memmove(buffer_.data(), buffer_.data() + filled / kBlock * kBlock, filled % kBlock);
    end_ = at + filled;
  }

  void write_zeros(std::uint64_t offset, std::size_t bytes) {
    const auto zeros = std::span(buffer_).subspan(kBlock, std::min(bytes, buffer_.size() - kBlock) / kBlock * kBlock);
    std::ranges::fill(zeros, '\0');
    std::ignore = ::pwrite(descriptor_.get(), zeros.data(), zeros.size(), static_cast<off_t>(rounded_up(offset)));
  }

 private:
  static constexpr std::size_t rounded_up(std::size_t bytes) { return (bytes + kBlock - 1) / kBlock * kBlock; }

  // A file system that wants larger blocks refuses the write before it changes anything, and then gets it through the
  // cache. Writing larger blocks would rewrite more of what has been synced.
  void write_buffer(std::uint64_t offset, std::size_t bytes) {
    try {
      write_fully(path_, descriptor_.get(), offset, {buffer_.data(), bytes});
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::invalid_argument) throw;
      ::fcntl(descriptor_.get(), F_SETFL, 0);
      write_fully(path_, descriptor_.get(), offset, {buffer_.data(), bytes});
    }
  }

  alignas(kBlock) std::array<char, 256 * kBlock> buffer_;
  fs::path path_;
  Descriptor descriptor_;
  std::uint64_t end_ = 0;  // Where the last append ended.
};

class PosixFile final : public File {
 public:
  PosixFile(fs::path path, int flags) : path_(std::move(path)), descriptor_(path_, flags) {}

  std::uint64_t size() override {
    return static_cast<std::uint64_t>(checked("measure", path_, [&] { return ::lseek(fd(), 0, SEEK_END); }));
  }

  std::string read(std::uint64_t offset, std::size_t bytes) override {
    std::string data(bytes, '\0');
    std::size_t done = 0;
    while (done < bytes) {
      const auto at = static_cast<off_t>(offset + done);
      const auto got = checked("read", path_, [&] { return ::pread(fd(), &data[done], bytes - done, at); });
      if (got == 0) break;
      done += static_cast<std::size_t>(got);
    }
    data.resize(done);
    return data;
  }

  void uncache(std::uint64_t offset, std::uint64_t bytes) override {
    ::posix_fadvise(fd(), static_cast<off_t>(offset), static_cast<off_t>(bytes), POSIX_FADV_DONTNEED);
  }

  void write(std::uint64_t offset, std::string_view bytes) override { write_fully(path_, fd(), offset, bytes); }
  void append(std::uint64_t offset, std::span<const std::string_view> parts) override {
    appender().append(*this, offset, parts);
  }

  void make_room(std::uint64_t offset, std::size_t bytes, Room room) override {
    if (room == Room::written) return appender().write_zeros(offset, bytes);
    std::ignore = ::fallocate(fd(), 0, static_cast<off_t>(offset), static_cast<off_t>(bytes));
  }

  void truncate(std::uint64_t size) override {
    checked("truncate", path_, [&] { return ::ftruncate(fd(), static_cast<off_t>(size)); });
  }

  void sync() override {
    checked("sync", path_, [&] { return ::fdatasync(fd()); });
  }

 private:
  [[nodiscard]] int fd() const { return descriptor_.get(); }

  DirectAppender& appender() { return *(appender_ ? appender_ : appender_ = std::make_unique<DirectAppender>(path_)); }

  fs::path path_;
  Descriptor descriptor_;
  std::unique_ptr<DirectAppender> appender_;
};

}  // namespace

Descriptor::Descriptor(const fs::path& path, int flags)
    : number_(checked("open", path, [&] { return ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR); })) {}

Descriptor::~Descriptor() { ::close(number_); }

PosixDirectory::PosixDirectory(const fs::path& path, Access access)
    : path_(access == Access::read_only ? path : create_durably(path)),
      descriptor_(path_, O_RDONLY | O_DIRECTORY),
      access_(access) {}

bool PosixDirectory::try_lock() {
  return checked("lock", path_, [&] {
           if (::flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0) return 1;
           return errno == EWOULDBLOCK ? 0 : -1;
         }) == 1;
}

std::vector<std::string> PosixDirectory::list() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path_)) names.push_back(entry.path().filename());
  return names;
}

std::unique_ptr<File> PosixDirectory::open(const std::string& name) {
  return std::make_unique<PosixFile>(path_ / name, access_ == Access::read_only ? O_RDONLY : O_RDWR);
}

std::unique_ptr<File> PosixDirectory::create(const std::string& name) {
  return std::make_unique<PosixFile>(path_ / name, O_RDWR | O_CREAT | O_TRUNC);
}

void PosixDirectory::rename(const std::string& from, const std::string& to) {
  checked("rename", path_ / from,
          [&] { return ::renameat(descriptor_.get(), from.c_str(), descriptor_.get(), to.c_str()); });
}

void PosixDirectory::remove(const std::string& name) {
  checked("delete", path_ / name, [&] { return ::unlinkat(descriptor_.get(), name.c_str(), 0); });
}

std::uint64_t PosixDirectory::free_bytes() {
  const fs::space_info space = fs::space(path_);
  // A file system that reports no size, such as ramfs, has nothing free either. It is full only when a write says so.
  constexpr std::uint64_t kAmple = std::uint64_t{1} << 50U;
  return space.capacity > 0 ? space.available : kAmple;
}

void PosixDirectory::sync() {
  checked("sync", path_, [&] { return ::fsync(descriptor_.get()); });
}

}  // namespace halfmq::storage
