// A disk in memory, which forgets what was not synced.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>

#include "storage/fs/directory.hpp"
#include "storage/fs/worker.hpp"
#include "storage/index/index.hpp"

namespace halfmq::test {

struct DiskFailure : std::system_error {
  explicit DiskFailure(std::errc cause = std::errc::io_error)
      : std::system_error(std::make_error_code(cause), "simulated") {}
};

class SimDisk final : public storage::Directory, public storage::Index {
 public:
  struct Inode {
    std::string cached;
    std::string durable;
    std::uint64_t unsynced_cut = UINT64_MAX;  // The offset at which the file was cut since its last sync.
  };

  // Reverts every file and name to its last sync. With `luck`, each unsynced sector may survive instead.
  void lose_power(std::mt19937* luck = nullptr);

  // After this many more changes, every change throws DiskFailure, until the power is lost.
  void fail_after(int changes) { changes_left_ = changes; }
  void heal() { changes_left_.reset(); }
  void count_change();

  // Replaces this disk's files and index rows with those of `other`.
  void take_over(const SimDisk& other) {
    std::tie(files_, durable_files_, rows_) = std::tie(other.files_, other.durable_files_, other.rows_);
  }

  // Like take_over(), but the two share nothing afterwards, and all is durable.
  void copy_from(const SimDisk& other);

  // The names of the log's segments, oldest first.
  [[nodiscard]] std::vector<std::string> segments();
  [[nodiscard]] const std::string& contents(const std::string& name) const { return files_.at(name)->cached; }
  void overwrite(const std::string& name, const std::string& bytes) { *files_.at(name) = {bytes, bytes}; }
  void flip_bit(const std::string& name, std::size_t offset);
  // Removes a file durably, without the broker knowing.
  void lose(const std::string& name);
  [[nodiscard]] std::uint64_t used_bytes() const;
  [[nodiscard]] std::map<std::string, std::string>& rows() { return rows_; }

  std::vector<std::string> list() override;
  std::unique_ptr<storage::File> open(const std::string& name) override;
  std::unique_ptr<storage::File> create(const std::string& name) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& name) override;
  void sync() override;
  std::uint64_t free_bytes() override { return capacity - std::min(capacity, used_bytes()); }
  [[nodiscard]] std::string path_of(const std::string& name) const override { return "log/" + name; }

  void scan(std::string_view prefix, std::size_t limit, const std::function<void(std::string_view)>& visit) override;
  std::optional<std::string> get(std::string_view key) override;
  std::vector<std::string> keys(std::string_view from, std::size_t limit) override;
  void write(const storage::RowChanges& changes) override;
  void clear() override { rows_.clear(); }

  // A write past this throws DiskFailure.
  std::uint64_t capacity = std::uint64_t{1} << 50U;

 private:
  std::map<std::string, std::shared_ptr<Inode>> files_;
  std::map<std::string, std::shared_ptr<Inode>> durable_files_;
  std::map<std::string, std::string> rows_;
  std::optional<int> changes_left_;
};

// Runs its jobs only when told to.
class SimWorker final : public storage::Worker {
 public:
  void run(std::function<void()> job, std::function<void()> then) override {
    jobs_.emplace_back(std::move(job), std::move(then));
  }

  // False if it is paused or has nothing to do.
  bool step();
  void pause(bool paused = true) { paused_ = paused; }
  void reset() { *this = {}; }

 private:
  std::deque<std::pair<std::function<void()>, std::function<void()>>> jobs_;
  bool paused_ = false;
};

}  // namespace halfmq::test
