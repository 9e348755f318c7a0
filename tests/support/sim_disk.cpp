#include "tests/support/sim_disk.hpp"

#include <algorithm>

namespace halfmq::test {
namespace {

constexpr std::size_t kSector = 512;

class SimFile final : public storage::File {
 public:
  SimFile(SimDisk& disk, std::shared_ptr<SimDisk::Inode> inode) : disk_(disk), inode_(std::move(inode)) {}

  std::uint64_t size() override { return inode_->cached.size(); }
  std::string read(std::uint64_t offset, std::size_t bytes) override {
    return inode_->cached.substr(std::min(offset, size()), bytes);
  }
  void write(std::uint64_t offset, std::string_view bytes) override {
    // A power loss could then mix the old bytes with the new, which would seldom show by itself.
    if (offset + bytes.size() > inode_->unsynced_cut)
      throw std::logic_error("a file was written beyond a cut that was not synced");
    disk_.count_change();
    if (offset + bytes.size() > size() + disk_.free_bytes()) throw DiskFailure(std::errc::no_space_on_device);
    inode_->cached.resize(std::max(size(), offset + bytes.size()));
    inode_->cached.replace(offset, bytes.size(), bytes);
  }
  void append(std::uint64_t offset, std::span<const std::string_view> parts) override {
    std::string bytes;
    for (const std::string_view part : parts) bytes += part;
    write(offset, bytes);
  }
  void make_room(std::uint64_t offset, std::size_t bytes, Room) override {
    if (offset + bytes <= size() + disk_.free_bytes())
      inode_->cached.replace(std::min(offset, size()), bytes, bytes, '\0');
  }
  void truncate(std::uint64_t bytes) override {
    disk_.count_change();
    inode_->cached.resize(bytes);
    inode_->unsynced_cut = bytes;
  }
  void sync() override {
    disk_.count_change();
    inode_->durable = inode_->cached;
    inode_->unsynced_cut = UINT64_MAX;
  }

 private:
  SimDisk& disk_;
  std::shared_ptr<SimDisk::Inode> inode_;
};

}  // namespace

void SimDisk::lose_power(std::mt19937* luck) {
  changes_left_.reset();
  files_ = durable_files_;
  for (const auto& [name, inode] : files_) {
    for (std::size_t at = 0; luck != nullptr && at < inode->cached.size(); at += kSector) {
      if ((*luck)() % 2 == 0) continue;
      const std::string sector = inode->cached.substr(at, kSector);
      inode->durable.resize(std::max(inode->durable.size(), at + sector.size()));
      inode->durable.replace(at, sector.size(), sector);
    }
    inode->cached = inode->durable;
    inode->unsynced_cut = UINT64_MAX;
  }
}

void SimDisk::count_change() {
  if (changes_left_ && (*changes_left_)-- <= 0) throw DiskFailure();
}

std::vector<std::string> SimDisk::segments() {
  auto names = list();
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".log"); });
  return names;
}

void SimDisk::flip_bit(const std::string& name, std::size_t offset) {
  Inode& inode = *files_.at(name);
  inode.cached.at(offset) ^= 1;
  if (offset < inode.durable.size()) inode.durable[offset] ^= 1;
}

std::uint64_t SimDisk::used_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [name, inode] : files_) bytes += inode->cached.size();
  return bytes;
}

void SimDisk::remove(const std::string& name) {
  count_change();
  files_.erase(name);
}

std::optional<std::string> SimDisk::get(std::string_view key) {
  const auto row = rows_.find(std::string(key));
  return row == rows_.end() ? std::nullopt : std::optional(row->second);
}

std::vector<std::string> SimDisk::keys(std::string_view from, std::size_t limit) {
  std::vector<std::string> found;
  for (auto row = rows_.lower_bound(std::string(from));
       found.size() < limit && row != rows_.end() && row->first[0] == from[0]; ++row) {
    found.push_back(row->first);
  }
  return found;
}

void SimDisk::copy_from(const SimDisk& other) {
  files_.clear();
  for (const auto& [name, inode] : other.files_)
    files_[name] = std::make_shared<Inode>(Inode{inode->cached, inode->cached});
  durable_files_ = files_;
  rows_ = other.rows_;
}

void SimDisk::lose(const std::string& name) {
  files_.erase(name);
  durable_files_.erase(name);
}

std::vector<std::string> SimDisk::list() {
  std::vector<std::string> names;
  names.reserve(files_.size());
  for (const auto& [name, inode] : files_) names.push_back(name);
  return names;
}

std::unique_ptr<storage::File> SimDisk::open(const std::string& name) {
  if (!files_.contains(name))
    throw std::system_error(std::make_error_code(std::errc::no_such_file_or_directory), "cannot open " + path_of(name));
  return std::make_unique<SimFile>(*this, files_.at(name));
}

std::unique_ptr<storage::File> SimDisk::create(const std::string& name) {
  count_change();
  files_[name] = std::make_shared<Inode>();
  return open(name);
}

void SimDisk::rename(const std::string& from, const std::string& to) {
  count_change();
  files_[to] = files_.extract(from).mapped();
}

void SimDisk::sync() {
  count_change();
  durable_files_ = files_;
}

void SimDisk::scan(std::string_view prefix, std::size_t limit, const std::function<void(std::string_view)>& visit) {
  for (auto row = rows_.lower_bound(std::string(prefix));
       limit-- > 0 && row != rows_.end() && row->first.starts_with(prefix); ++row) {
    visit(row->second);
  }
}

void SimDisk::write(const storage::RowChanges& changes) {
  count_change();
  for (const auto& [key, value] : changes) {
    if (value) {
      rows_[key] = *value;
    } else {
      rows_.erase(key);
    }
  }
}

bool SimWorker::step() {
  if (paused_ || jobs_.empty()) return false;
  const auto [job, then] = std::move(jobs_.front());
  jobs_.pop_front();
  job();
  then();
  return true;
}

}  // namespace halfmq::test
