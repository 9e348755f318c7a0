#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "storage/fs/worker.hpp"
#include "storage/log/reader.hpp"
#include "storage/log/recovery.hpp"
#include "storage/log/sync_times.hpp"
#include "storage/log/tail.hpp"
#include "storage/log/writer.hpp"

namespace halfmq::storage {

struct LogOptions {
  std::size_t segment_bytes = std::size_t{64} << 20U;  // A segment ends with the batch that reaches this size.
  std::size_t cache_bytes = std::size_t{8} << 20U;
};

// The commit log, with group commit: one write is under way at a time, and the next takes all that has come meanwhile.
//
// Lives on the event loop and never blocks it. A failed write or sync is thrown there, and nothing is written again.
// The workers must have stopped before it is destroyed.
class Log {
 public:
  using Random = std::function<std::uint64_t()>;

  // The tail begins at `start`. `recent` are the recovered batches from there to the end.
  Log(Directory& directory, const RecoveredLog& recovered, LogTail::Boundary start, const std::deque<Batch>& recent,
      Workers workers, Random random, LogOptions options);

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] LogTail& tail() { return tail_; }
  [[nodiscard]] const LogTail& tail() const { return tail_; }
  [[nodiscard]] Position synced() const { return synced_; }
  [[nodiscard]] bool writing() const { return writing_; }
  [[nodiscard]] const SyncTimes& sync_times() const { return sync_times_; }

  [[nodiscard]] const std::deque<Position>& segments() const { return segments_; }
  // Where the segment at `base` ends. Nothing until it is complete on disk and another segment follows it.
  [[nodiscard]] std::optional<Position> closed_segment_after(Position base) const;

  // The free disk space, as of the last write, deletion or call of measure().
  [[nodiscard]] std::uint64_t free_bytes() const { return free_bytes_; }
  void measure();

  // Whether the last batch is a mark: one without records, which tells recovery that those before it were synced.
  [[nodiscard]] bool marked() const { return marked_ && tail_.unsealed_bytes() == 0; }

  // These three change the tail at once, and the disk with the next write().
  void seal(const RaftEntry& entry) { note(tail_.seal(entry)); }
  void add(const Batch& batch);
  // Drops the open batch, and the sealed ones from `position` on, which must still be in the tail.
  void cut(Position position);

  // Starts writing those changes, unless a write is under way.
  void write();
  // Each change has a number. A change is durable once changes_synced() has reached it.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  [[nodiscard]] std::uint64_t changes_synced() const { return changes_synced_; }

  // Lets the oldest batches leave memory, as far as they are synced and below `limit`.
  void trim(Position limit) { tail_.trim(std::min(limit, synced_), options_.cache_bytes); }

  // Reads the extents asynchronously, and passes their contents to `then` in the order given.
  void read(const std::vector<Extent>& extents, std::function<void(std::vector<Content>)> then);

  // How often a reader has found damaged bytes.
  [[nodiscard]] std::uint64_t damage_found() const { return damage_found_; }
  void count_damage() { ++damage_found_; }
  // Notes that the segment with this position may be damaged. take_suspect() returns each such segment's base.
  void suspect(Position position);
  [[nodiscard]] bool has_suspects() const { return !suspects_.empty(); }
  [[nodiscard]] std::optional<Position> take_suspect();
  // See LogWriter::mend(). The batches must be synced, and their segment not deleted.
  void mend(std::uint64_t log_id, std::vector<Batch> batches, std::function<void()> then);
  [[nodiscard]] std::uint64_t times_mended() const { return times_mended_; }
  [[nodiscard]] bool is_deleted(Position position) const { return !segments_.empty() && position < segments_.front(); }

  // Deletes the segments below `start`, once the reads that are already queued have finished.
  void delete_before(Position start);

  // Runs a job on the log's files on the upkeep worker, so that it delays neither writes nor clients' reads.
  void in_background(std::function<void(Directory&)> job, std::function<void()> then);

 private:
  void note(const Batch& added);
  Directory& directory_;
  Workers workers_;
  Random random_;
  LogOptions options_;
  std::uint64_t id_;
  std::deque<Position> segments_;
  LogTail tail_;
  LogWriter writer_;
  Position synced_;
  std::vector<Batch> unwritten_;
  Position written_;  // The end of what the writer has been given, and still counts.
  std::optional<Position> cut_at_;
  std::uint64_t changes_ = 0;
  std::uint64_t changes_synced_ = 0;
  std::uint64_t free_bytes_;
  std::uint64_t damage_found_ = 0;
  std::set<Position> suspects_;
  std::uint64_t times_mended_ = 0;
  bool is_mending_ = false;
  SyncTimes sync_times_;
  bool marked_;
  bool writing_ = false;
};

}  // namespace halfmq::storage
