#include "storage/log/writer.hpp"

#include "storage/log/format.hpp"
#include "storage/log/newest_segment.hpp"

namespace halfmq::storage {
namespace {

constexpr std::size_t kSmallBatchBytes = std::size_t{16} << 10U;
constexpr std::size_t kZeroingsPerRoom = 32;
constexpr auto kNewName = "new.tmp";

}  // namespace

LogWriter::LogWriter(Directory& directory, const RecoveredLog& log)
    : directory_(directory), log_id_(log.id), salt_(log.salt) {
  if (log.segments.empty()) return;
  base_ = log.segments.back();
  file_ = directory_.open(segment_name(base_));
}

void LogWriter::write(Batch& batch, std::uint32_t salt, std::size_t room) {
  std::size_t skip = 0;
  if (batch.opens_segment) {
    if (file_ && file_->size() > batch.position - base_) file_->truncate(batch.position - base_);  // Unused zeros.
    file_ = directory_.create(kNewName);
    allocated_to_ = zeroed_to_ = 0;
    base_ = batch.position;
    salt_ = salt;
    stamp_segment({.salt = salt_, .log_id = log_id_, .base = raw(base_)}, batch.bytes);
    skip = sizeof(SegmentHeader);
  }

  const std::uint64_t position = raw(batch.position + skip);
  stamp_batch(
      {.record_bytes = static_cast<std::uint32_t>(batch.record_bytes), .position = position, .durable_to = position},
      salt_, std::span(batch.bytes).subspan(skip));
  file_->append(batch.position - base_, batch.bytes);
  if (room > 0) make_room(batch.end() - base_, batch.bytes.size(), room);
  file_->sync();

  // The name comes last, so that a crash never leaves a segment without its header and first batch.
  if (batch.opens_segment) {
    directory_.rename(kNewName, segment_name(base_));
    directory_.sync();
    note_newest_segment(directory_, base_);
    file_ = directory_.open(segment_name(base_));  // So that later errors give this name.
  }
}

// A sync over blocks that have been written before takes half as long, because it leaves the file system's journal
// alone. For large batches, writing the zeros would cost the disk more than that saves.
void LogWriter::make_room(std::uint64_t end, std::size_t batch_bytes, std::size_t room) {
  usual_batch_bytes_ = (15 * usual_batch_bytes_ + batch_bytes) / 16;
  const bool are_small = usual_batch_bytes_ <= kSmallBatchBytes;
  if (are_small && end >= zeroed_to_) {
    zeroed_to_ = end + room / kZeroingsPerRoom;
    file_->make_room(end, zeroed_to_ - end, File::Room::written);
  } else if (!are_small && end >= allocated_to_) {
    allocated_to_ = end + room;
    file_->make_room(end, room, File::Room::allocated);
  }
}

}  // namespace halfmq::storage
