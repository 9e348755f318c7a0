#include "backup/take.hpp"

#include <fmt/format.h>

#include <future>
#include <ranges>
#include <set>

#include "backup/batch_fields.hpp"
#include "storage/data_directory.hpp"
#include "storage/log/segment_reader.hpp"
#include "storage/log/writer.hpp"

namespace halfmq::backup {
namespace {

using storage::Position;

constexpr int kAttempts = 5;
constexpr auto kHasGoneBack =
    "the broker has been restored, or no longer has the history that this backup holds; back up into a new directory";

Manifest open_backup(storage::Directory& directory) {
  if (has_manifest(directory)) {
    Manifest manifest = read_manifest(directory);
    require_files(directory, manifest);
    return manifest;
  }
  for (const std::string& name : directory.list()) {
    if (name != "lost+found" && name != std::string(storage::kBackupManifestName) + ".new")
      throw std::runtime_error(
          fmt::format("{} is not part of a backup; back up into an empty directory", directory.path_of(name)));
  }
  Manifest manifest;
  manifest.set_format(kBackupFormat);
  return manifest;
}

// Deletes what the manifest does not count: what the broker has freed, or an interrupted run has left.
void tidy(storage::Directory& directory, const Manifest& manifest) {
  if (manifest.end() > 0) storage::LogWriter(directory, manifest.log_id()).cut(Position{manifest.end()});
  std::set<std::string> outcomes;
  for (const auto& file : manifest.outcomes()) outcomes.insert(name_of(file));
  for (const std::string& name : directory.list()) {
    const auto base = storage::parse_segment_name(name);
    if (base ? manifest.end() == 0 || raw(*base) < manifest.start()
             : name.ends_with(".outcomes") && !outcomes.contains(name))
      directory.remove(name);
  }
  directory.sync();
}

// One attempt. It fails if the broker frees a segment that has yet to be copied, or at an unlucky failover.
class Run {
 public:
  Run(storage::Directory& directory, const Source& source, const Manifest& old)
      : directory_(directory), source_(source), old_(old), next_(old) {}

  [[nodiscard]] std::optional<Taken> take() {
    wire::BackupRequest request;
    request.set_position(UINT64_MAX);
    const wire::BackupPart head = ask(request);
    if (head.end() < old_.end() || (old_.end() > 0 && head.restored_at() != old_.restored_at()))
      throw std::runtime_error(kHasGoneBack);
    next_.set_restored_at(head.restored_at());
    next_.set_log_id(head.log_id());
    next_.set_start(std::max(old_.start(), head.start()));
    next_.set_taken_at(source_.now);
    position_ = std::max(old_.last_batch(), head.start());
    if (!has_manifest(directory_)) write_manifest(directory_, old_);
    tidy(directory_, old_);

    // The rows can be from any moment up to now, so the backup's end is fixed only after they have been read.
    if (next_.start() != old_.start() && !copy_outcomes(head)) return std::nullopt;
    if (!copy_log(ask(request).end())) return std::nullopt;
    next_.set_end(position_);
    write_manifest(directory_, next_);
    tidy(directory_, next_);
    return Taken{next_, added_};
  }

 private:
  [[nodiscard]] wire::BackupPart ask(const wire::BackupRequest& request) const {
    wire::BackupPart part = source_.ask(request);
    if (next_.log_id() != 0 && part.log_id() != next_.log_id())
      throw std::runtime_error("the directory holds a backup of another broker; back up into a new directory");
    if (part.damage().empty()) return part;
    throw std::runtime_error(request.position() < old_.end()
                                 ? kHasGoneBack + (". Or its log is damaged: " + part.damage())
                                 : "the broker cannot read its log: " + part.damage());
  }

  [[nodiscard]] bool copy_outcomes(const wire::BackupPart& head) {
    Manifest::Outcomes added = old_.outcomes().empty() ? Manifest::Outcomes() : *old_.outcomes().rbegin();
    wire::BackupRequest request;
    request.set_position(position_);
    request.set_outcomes_from("");
    request.set_outcomes_after(added.checkpoint());
    added.set_number(added.number() + 1);
    added.clear_bytes();
    const auto file = directory_.create(name_of(added));
    for (;;) {
      const wire::BackupPart part = ask(request);
      if (part.term() != head.term()) return false;  // The keys differ from node to node.
      if (request.outcomes_from().empty()) added.set_checkpoint(std::max(added.checkpoint(), part.checkpoint()));
      append_rows(*file, added, part.outcomes());
      if (part.outcomes_size() < kRowsPerPage) break;
      request.set_outcomes_from(part.outcomes().rbegin()->key() + '\0');
    }
    file->sync();
    added_ += added.bytes();
    next_.clear_outcomes();
    for (const auto& earlier : old_.outcomes()) {
      if (earlier.checkpoint() > head.outcomes_expired()) *next_.add_outcomes() = earlier;
    }
    *next_.add_outcomes() = added;
    return true;
  }

  // The next part is fetched while the last is written.
  [[nodiscard]] bool copy_log(std::uint64_t end) {
    storage::LogWriter writer(directory_, next_.log_id());
    std::future<void> written;
    const std::uint64_t first = std::max(position_, old_.end());
    while (position_ < end) {
      wire::BackupRequest request;
      request.set_position(position_);
      request.set_skip(partial_.size());
      const wire::BackupPart part = ask(request);
      if (part.start() > position_) return false;
      std::vector<storage::Batch> batches = take_batches(part);
      if (written.valid()) written.get();
      written =
          std::async(std::launch::async, [&, batches = std::move(batches)] { writer.write(batches, source_.salt); });
      if (position_ > first) source_.progress(std::min(position_, end) - first, end - first);
    }
    if (written.valid()) written.get();
    return true;
  }

  // Returns those that are new.
  [[nodiscard]] std::vector<storage::Batch> take_batches(const wire::BackupPart& part) {
    std::vector<storage::Batch> batches;
    partial_ += part.records();
    std::string_view records = partial_;
    for (const wire::Batch& described : part.batches()) {
      if (records.size() < described.record_bytes()) break;
      const storage::Batch batch = batch_of(described, records.substr(0, described.record_bytes()));
      records.remove_prefix(described.record_bytes());
      position_ = raw(batch.end());
      if (described.position() < old_.end()) {
        const bool is_same = described.position() == old_.last_batch()
                                 ? storage::crc32c(*batch.records) == old_.last_batch_checksum()
                                 : batch.records->empty();
        if (!is_same || position_ > old_.end()) throw std::runtime_error(kHasGoneBack);
        continue;
      }
      added_ += batch.end() - batch.position;
      batches.push_back(batch);
    }
    partial_.erase(0, partial_.size() - records.size());
    const auto newest_first = std::views::reverse(batches);
    const auto last = std::ranges::find_if(newest_first, [](const auto& batch) { return !batch.records->empty(); });
    if (last != newest_first.end()) {
      next_.set_last_batch(raw(last->position));
      next_.set_last_batch_checksum(storage::crc32c(*last->records));
    }
    return batches;
  }

  storage::Directory& directory_;
  const Source& source_;
  const Manifest& old_;
  Manifest next_;
  std::uint64_t position_ = 0;
  std::string partial_;  // The beginning of the records of the batch there.
  std::uint64_t added_ = 0;
};

}  // namespace

Taken take_backup(storage::Directory& directory, const Source& source) {
  const Manifest old = open_backup(directory);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (auto taken = Run(directory, source, old).take()) return std::move(*taken);
  }
  throw std::runtime_error("the broker keeps freeing its log before it has been copied; it may be short of space");
}

}  // namespace halfmq::backup
