#include "storage/index/leveldb_index.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <leveldb/db.h>
#include <leveldb/env.h>
#include <leveldb/filter_policy.h>
#include <leveldb/write_batch.h>
#include <unistd.h>

#include <filesystem>

#include "storage/fs/posix_directory.hpp"

// LevelDB exports this, but only some of its packages have the header.
namespace leveldb {
Env* NewMemEnv(Env* base_env);  // NOLINT(readability-identifier-naming)
}

namespace halfmq::storage {
namespace {

// Reads LevelDB's tables with pread(). By default it maps them, and every page that a scan or a compaction had touched
// would stay resident.
class UnmappedEnv final : public leveldb::EnvWrapper {
 public:
  UnmappedEnv() : EnvWrapper(leveldb::Env::Default()) {}

  leveldb::Status NewRandomAccessFile(const std::string& path, leveldb::RandomAccessFile** file) override {
    try {
      *file = new Table(path);
      return {};
    } catch (const std::system_error& error) {
      *file = nullptr;
      return leveldb::Status::IOError(error.what());
    }
  }

 private:
  struct Table final : leveldb::RandomAccessFile {
    explicit Table(const std::string& path) : descriptor(path, O_RDONLY) {}

    leveldb::Status Read(std::uint64_t offset, std::size_t size, leveldb::Slice* result, char* scratch) const override {
      const auto got = ::pread(descriptor.get(), scratch, size, static_cast<off_t>(offset));
      if (got < 0) return leveldb::Status::IOError(std::generic_category().message(errno));
      *result = {scratch, static_cast<std::size_t>(got)};
      return {};
    }

    Descriptor descriptor;
  };
};

// LevelDB writes to a database even to open it. This keeps those writes in memory, and reads the other files from disk.
class OverlayEnv final : public leveldb::EnvWrapper {
 public:
  OverlayEnv() : OverlayEnv(leveldb::NewMemEnv(leveldb::Env::Default())) {}

  leveldb::Status NewSequentialFile(const std::string& path, leveldb::SequentialFile** file) override {
    return holder_of(path).NewSequentialFile(path, file);
  }
  leveldb::Status NewRandomAccessFile(const std::string& path, leveldb::RandomAccessFile** file) override {
    return holder_of(path).NewRandomAccessFile(path, file);
  }
  bool FileExists(const std::string& path) override { return holder_of(path).FileExists(path); }
  leveldb::Status GetChildren(const std::string& path, std::vector<std::string>* names) override {
    return disk_.GetChildren(path, names);
  }

 private:
  explicit OverlayEnv(leveldb::Env* memory) : EnvWrapper(memory), memory_(memory) {}
  leveldb::Env& holder_of(const std::string& path) { return memory_->FileExists(path) ? *memory_ : disk_; }

  std::unique_ptr<leveldb::Env> memory_;
  UnmappedEnv disk_;
};

// The caller has a cache of its own, but LevelDB's small one stays on. With many topics the snapshot's row has
// megabytes, and every seek that lands in its block would decompress it again.
const leveldb::ReadOptions kReading = [] {
  leveldb::ReadOptions options;
  options.verify_checksums = true;
  return options;
}();

class LevelDbIndex final : public Index {
 public:
  LevelDbIndex(std::string path, Access access) : path_(std::move(path)), access_(access) {
    if (access == Access::read_only) env_ = std::make_unique<OverlayEnv>();
    options_.paranoid_checks = true;
    options_.env = env_.get();
    options_.filter_policy = filter_.get();
    options_.max_open_files = 80;
    // Without CURRENT, LevelDB would start afresh yet replay its old write-ahead files, which would leave the latest
    // checkpoints without the earlier ones.
    const auto status = std::filesystem::exists(path_ + "/CURRENT") ? open() : leveldb::Status::NotFound(path_);
    // A rebuild would not mend an I/O error, such as a full disk.
    if (status.IsIOError())
      throw std::runtime_error(fmt::format("cannot open the index {}: {}", path_, status.ToString()));
    if (!status.ok()) clear();
  }

  void scan(std::string_view prefix, std::size_t limit, const std::function<void(std::string_view)>& visit) override {
    walk(prefix, prefix, limit, [&](const leveldb::Iterator& row) { visit({row.value().data(), row.value().size()}); });
  }

  std::optional<std::string> get(std::string_view key) override {
    std::string value;
    const auto status = db_->Get(kReading, {key.data(), key.size()}, &value);
    if (status.IsNotFound()) return std::nullopt;
    if (!status.ok()) damaged(status);
    return value;
  }

  std::vector<std::string> keys(std::string_view from, std::size_t limit) override {
    std::vector<std::string> found;
    walk(from, from.substr(0, 1), limit, [&](const leveldb::Iterator& row) { found.push_back(row.key().ToString()); });
    return found;
  }

  void write(const RowChanges& changes) override {
    leveldb::WriteBatch batch;
    for (const auto& [key, value] : changes) value ? batch.Put(key, *value) : batch.Delete(key);
    leveldb::WriteOptions options;
    options.sync = true;  // Unsynced writes need not survive power loss in order.
    const auto status = db_->Write(options, &batch);
    if (status.IsCorruption()) damaged(status);
    require(status);
  }

  void clear() final {
    db_.reset();
    if (access_ == Access::read_only) {
      env_.reset(options_.env = leveldb::NewMemEnv(leveldb::Env::Default()));
    } else {
      // CURRENT goes first, so that a crash midway leaves nothing that opens.
      std::filesystem::remove(path_ + "/CURRENT");
      require(leveldb::DestroyDB(path_, options_));
    }
    options_.create_if_missing = true;
    require(open());
  }

 private:
  template <class Visit>
  void walk(std::string_view from, std::string_view prefix, std::size_t limit, Visit visit) {
    const std::unique_ptr<leveldb::Iterator> row(db_->NewIterator(kReading));
    // An iterator steps over a bad block and carries on, so its status matters at every row.
    for (row->Seek({from.data(), from.size()});
         limit-- > 0 && row->status().ok() && row->Valid() && row->key().starts_with({prefix.data(), prefix.size()});
         row->Next()) {
      visit(*row);
    }
    if (!row->status().ok()) damaged(row->status());
  }

  leveldb::Status open() {
    leveldb::DB* db = nullptr;
    auto status = leveldb::DB::Open(options_, path_, &db);
    db_.reset(db);
    return status;
  }

  [[noreturn]] void damaged(const leveldb::Status& status) const {
    throw IndexDamaged(fmt::format("the index {} is damaged: {}", path_, status.ToString()));
  }

  void require(const leveldb::Status& status) const {
    if (!status.ok()) throw std::runtime_error(fmt::format("cannot write the index {}: {}", path_, status.ToString()));
  }

  std::string path_;
  Access access_;
  std::unique_ptr<leveldb::Env> env_ = std::make_unique<UnmappedEnv>();
  std::unique_ptr<const leveldb::FilterPolicy> filter_{leveldb::NewBloomFilterPolicy(10)};
  leveldb::Options options_;
  std::unique_ptr<leveldb::DB> db_;
};

}  // namespace

std::unique_ptr<Index> open_leveldb_index(const std::string& path) {
  return std::make_unique<LevelDbIndex>(path, Access::read_write);
}

std::unique_ptr<Index> read_leveldb_index(const std::string& path) {
  return std::make_unique<LevelDbIndex>(path, Access::read_only);
}

}  // namespace halfmq::storage
