#include "storage/log/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "storage/log/newest_segment.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::storage {
namespace {

// One segment, walked batch by batch.
class SegmentReplay {
 public:
  SegmentReplay(Directory& directory, Position base) : reader_(directory, base), base_(base) {
    reader_.require_header();
  }

  [[nodiscard]] const SegmentHeader& header() const { return reader_.header(); }
  [[nodiscard]] Position position() const { return position_; }
  [[nodiscard]] bool marked() const { return marked_; }

  // Stops at the first bytes that are not the next batch.
  void replay(Position from, const ReplayVisitor& visitor) {
    position_ = std::max(from, reader_.first_batch());
    if (reader_.end_of_file() < position_) damaged("the file ends before this point, which the index has seen");

    const Position first = position_;
    while (const auto batch = reader_.batch_at(position_)) {
      unproven_ = std::max(batch->durable_to, first);
      // Before the first batch there is only a header, and a segment is never resumed between the two.
      visitor(*batch, batch->durable_to == position_ && !batch->opens_segment);
      marked_ = batch->records->empty();
      position_ = batch->end();
    }
    // A segment gets its name only once its first batch is durable.
    if (position_ == reader_.first_batch()) damaged("its first batch does not verify");
  }

  void require_batches(Position from, Position end) {
    for (position_ = std::max(from, reader_.first_batch()); position_ < end;) {
      const auto batch = reader_.batch_at(position_);
      if (!batch)
        damaged("a batch that the index has seen does not verify; a copy of a running broker can be like that");
      position_ = batch->end();
    }
  }

  // Checks the length of a segment that is not replayed.
  void require_end(Position next) const {
    if (reader_.end_of_file() >= next) return;
    damaged(fmt::format("it ends before {}; it is cut short or a file is missing", segment_name(next)));
  }

  // Erases a torn tail, and syncs. Call it on the last segment, after replay(). Returns whether the tail was torn.
  bool repair_tail() {
    const bool torn = !reader_.is_blank_from(position_);
    if (torn) {
      for (auto later = reader_.find_batch(position_); later;
           later = reader_.find_batch(later->header() + kBatchAlignment)) {
        if (later->durable_to > position_) damaged("a batch that had been synced does not verify");
      }
      reader_.file().truncate(position_ - base_);
    }
    // What was just read may exist only in the page cache. After a failed sync the kernel even counts it as clean,
    // so it has to be written again for a sync to mean anything.
    if (unproven_) reader_.file().write(*unproven_ - base_, reader_.read(*unproven_, position_ - *unproven_));
    reader_.file().sync();
    return torn;
  }

  [[noreturn]] void damaged(std::string_view what) const { reader_.damaged(position_, what); }

 private:
  SegmentReader reader_;
  Position base_;
  Position position_ = base_;
  std::optional<Position> unproven_;  // From here on, no later batch vouches for what was replayed.
  bool marked_ = false;
};

}  // namespace

std::optional<std::uint64_t> read_log_id(Directory& directory) {
  const auto bases = list_segments(directory);
  if (bases.empty()) return std::nullopt;
  return SegmentReplay(directory, bases.front()).header().log_id;
}

RecoveredLog recover_log(Directory& directory, Position from, const ReplayVisitor& visitor,
                         std::optional<Position> in_flux_from) {
  RecoveredLog log{.segments = list_segments(directory)};
  const auto newest = noted_newest_segment(directory);
  if (newest && (log.segments.empty() || log.segments.back() < *newest))
    throw LogDamaged(fmt::format("{} is missing; it was the newest segment", directory.path_of(segment_name(*newest))),
                     *newest);
  if (log.segments.empty() && from == Position{}) return log;
  if (from == Position{}) from = log.segments.front();
  if (log.segments.empty() || log.segments.front() > from) {
    throw LogDamaged(fmt::format("{} lacks the segment with position {}, which the index has seen; a file is missing",
                                 directory.path_of(""), raw(from)),
                     from);
  }

  log.id = SegmentReplay(directory, log.segments.front()).header().log_id;
  const auto first = std::prev(std::ranges::upper_bound(log.segments, from));
  for (auto base = log.segments.begin(); base != first; ++base)
    SegmentReplay(directory, *base).require_end(*std::next(base));
  for (auto base = first; base != log.segments.end(); ++base) {
    SegmentReplay scan(directory, *base);
    if (scan.header().log_id != log.id) scan.damaged("it belongs to another log");
    if (in_flux_from) scan.require_batches(*in_flux_from, from);
    scan.replay(from, visitor);

    if (const auto next = std::next(base); next == log.segments.end()) {
      log.had_torn_tail = scan.repair_tail();
      log.end = scan.position();
      log.format = scan.header().version;
      log.marked = scan.marked();
    } else if (scan.position() != *next) {
      scan.damaged(
          fmt::format("the log breaks off before {}; a batch is bad or a file is missing", segment_name(*next)));
    }
  }
  directory.sync();  // The last segment may have been renamed just before a crash.
  if (newest != log.segments.back()) note_newest_segment(directory, log.segments.back());
  return log;
}

}  // namespace halfmq::storage
