#include "storage/log/log.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "storage/fs/invariant.hpp"
#include "storage/index/index.hpp"
#include "storage/log/format.hpp"

namespace halfmq::storage {
namespace {

// A file is preallocated only while the disk has room for this many segments.
constexpr std::uint64_t kAmpleSegments = 8;
constexpr std::size_t kRoomsPerSegment = 8;

}  // namespace

Log::Log(Directory& directory, const RecoveredLog& recovered, LogTail::Boundary start, const std::deque<Batch>& recent,
         Workers workers, Random random, LogOptions options)
    : directory_(directory),
      workers_(workers),
      random_(std::move(random)),
      options_(options),
      id_(recovered.id),
      segments_(recovered.segments.begin(), recovered.segments.end()),
      // A segment of an earlier format is never continued.
      tail_(start,
            segments_.empty() || recovered.format != kFormatVersion ? std::nullopt : std::optional(segments_.back()),
            options.segment_bytes),
      writer_(directory, id_),
      synced_(recovered.end),
      written_(recovered.end),
      free_bytes_(directory.free_bytes()),
      marked_(recovered.marked) {
  for (const Batch& batch : recent) tail_.add(batch);
  invariant(tail_.end() == recovered.end, "the tail ends where the recovered log does");
}

void Log::add(const Batch& batch) {
  tail_.add(batch);
  note(batch);
}

void Log::note(const Batch& added) {
  if (added.opens_segment) segments_.push_back(added.position);
  marked_ = added.records->empty();
  unwritten_.push_back(added);
  ++changes_;
}

void Log::cut(Position position) {
  invariant(!segments_.empty() && segments_.front() < position, "the log's first batch is never cut");
  while (segments_.back() >= position) segments_.pop_back();
  tail_.cut(position, segments_.back());
  std::erase_if(unwritten_, [&](const Batch& batch) { return batch.position >= position; });
  if (position >= written_) return;
  cut_at_ = written_ = position;
  synced_ = std::min(synced_, position);
  marked_ = false;
  ++changes_;
}

void Log::write() {
  if (writing_ || changes_synced_ == changes_) return;
  const bool opens_segment = std::ranges::any_of(unwritten_, &Batch::opens_segment);
  const auto salt = static_cast<std::uint32_t>(opens_segment ? random_() : 0);
  const std::size_t room =
      free_bytes_ / kAmpleSegments >= options_.segment_bytes ? options_.segment_bytes / kRoomsPerSegment : 0;
  written_ = tail_.sealed_end();
  writing_ = true;
  struct Measured {
    std::chrono::duration<double> took{};
    std::uint64_t free_bytes = 0;
  };
  const auto measured = std::make_shared<Measured>();
  workers_.writer.run(
      [this, cut = std::exchange(cut_at_, {}), batches = std::exchange(unwritten_, {}), salt, room, measured] {
        const auto start = std::chrono::steady_clock::now();
        if (cut) writer_.cut(*cut);
        writer_.write(batches, salt, room);
        *measured = {std::chrono::steady_clock::now() - start, directory_.free_bytes()};
      },
      [this, changes = changes_, measured] {
        free_bytes_ = measured->free_bytes;
        sync_times_.add(measured->took.count());
        writing_ = false;
        synced_ = written_;
        changes_synced_ = changes;
      });
}

void Log::read(const std::vector<Extent>& extents, std::function<void(std::vector<Content>)> then) {
  const auto contents = std::make_shared<std::vector<Content>>(extents.size());
  std::vector<ColdRead> reads;
  for (std::size_t slot = 0; slot < extents.size(); ++slot) {
    const Extent& extent = extents[slot];
    if (const auto cached = tail_.find(extent)) {
      (*contents)[slot].bytes = *cached;
    } else {
      if (extent.position < segments_.front()) throw IndexDamaged("the index points into a deleted segment");
      reads.push_back({extent, *std::prev(std::ranges::upper_bound(segments_, extent.position)), slot});
    }
  }
  workers_.reader.run([this, contents, reads = std::move(reads)] { read_extents(directory_, reads, *contents); },
                      [contents, then = std::move(then)] { then(std::move(*contents)); });
}

void Log::suspect(Position position) {
  if (!is_deleted(position)) suspects_.insert(*std::prev(std::ranges::upper_bound(segments_, position)));
}

std::optional<Position> Log::take_suspect() {
  return suspects_.empty() ? std::nullopt : std::optional(suspects_.extract(suspects_.begin()).value());
}

// It is the writer's job because the batches may share a block with those that are being appended.
void Log::mend(std::uint64_t log_id, std::vector<Batch> batches, std::function<void()> then) {
  is_mending_ = true;
  workers_.writer.run(
      [this, log_id, batches = std::move(batches), salt = static_cast<std::uint32_t>(random_()),
       is_open = !segments_.empty()] {
        if (is_open) writer_.require_mendable(batches.front().position);
        writer_.mend(log_id, batches, salt);
      },
      [this, then = std::move(then)] {
        is_mending_ = false;
        ++times_mended_;
        then();
      });
}

std::optional<Position> Log::closed_segment_after(Position base) const {
  const auto next = std::ranges::upper_bound(segments_, base);
  return next != segments_.end() && *next < synced_ ? std::optional(*next) : std::nullopt;
}

void Log::measure() {
  const auto free = std::make_shared<std::uint64_t>();
  in_background([free](Directory& directory) { *free = directory.free_bytes(); },
                [this, free] { free_bytes_ = *free; });
}

void Log::delete_before(Position start) {
  invariant(segments_.empty() || start <= segments_.back(), "the newest segment is never deleted");
  for (; !is_mending_ && !segments_.empty() && segments_.front() < start; segments_.pop_front()) {
    // Each deletion is synced, or a crash could leave a gap in the log. That is too slow for the reader, so the reader
    // gets only an empty job, which holds the deletion back until the queued reads are done.
    const auto remove = [name = segment_name(segments_.front())](Directory& directory) {
      if (std::ranges::count(directory.list(), name) > 0) directory.remove(name);  // It may have gone missing.
      directory.sync();
    };
    workers_.reader.run([] {}, [this, remove] { in_background(remove, [this] { measure(); }); });
  }
}

void Log::in_background(std::function<void(Directory&)> job, std::function<void()> then) {
  workers_.upkeep.run([this, job = std::move(job)] { job(directory_); }, std::move(then));
}

}  // namespace halfmq::storage
