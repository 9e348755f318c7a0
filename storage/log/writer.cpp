#include "storage/log/writer.hpp"

#include <algorithm>

#include "storage/log/newest_segment.hpp"
#include "storage/log/segment_reader.hpp"

namespace halfmq::storage {
namespace {

constexpr std::size_t kSmallBatchBytes = std::size_t{16} << 10U;
constexpr std::size_t kZeroingsPerRoom = 32;
constexpr auto kNewName = "new.tmp";

// Returns the batch's bytes, which refer to `header`.
std::array<std::string_view, 3> encode(const Batch& batch, Position durable_to, std::uint32_t salt,
                                       BatchHeader& header) {
  const std::string_view records = *batch.records;
  const auto& [id, commit, member, change] = batch.entry;
  header = {0,
            static_cast<std::uint32_t>(records.size()),
            raw(batch.header()),
            raw(durable_to),
            id.term,
            id.index,
            commit,
            member,
            change};
  const std::array parts{bytes_of(header, batch.format), records, padding_after(records.size())};
  header.checksum = batch_checksum(parts, salt);
  return parts;
}

bool has_batch(SegmentReader& reader, Position at) try {
  return reader.batch_at(at).has_value();
} catch (const std::system_error&) {
  return false;  // Writing a sector that cannot be read makes the disk replace it.
}

}  // namespace

LogWriter::LogWriter(Directory& directory, std::uint64_t log_id) : directory_(directory), log_id_(log_id) {
  open_last_segment();
}

void LogWriter::open_last_segment() {
  const auto bases = list_segments(directory_);
  if (bases.empty()) return;
  base_ = bases.back();
  salt_ = SegmentReader(directory_, base_).header().salt;
  file_ = directory_.open(segment_name(base_));
  allocated_to_ = zeroed_to_ = 0;
}

void LogWriter::write(std::span<const Batch> batches, std::uint32_t salt, std::size_t room) {
  while (!batches.empty()) {
    if (batches.front().opens_segment) salt_ = salt++;
    const auto next = std::ranges::find_if(batches.subspan(1), &Batch::opens_segment);
    write_in_one_segment({batches.begin(), next}, room);
    batches = {next, batches.end()};
  }
}

void LogWriter::write_in_one_segment(std::span<const Batch> batches, std::size_t room) {
  const Batch& first = batches.front();
  std::array<char, sizeof(SegmentHeader)> opening{};
  std::vector<std::string_view> parts;
  if (first.opens_segment) {
    if (file_ && file_->size() > first.position - base_) file_->truncate(first.position - base_);  // Unused zeros.
    file_ = directory_.create(kNewName);
    allocated_to_ = zeroed_to_ = 0;
    base_ = first.position;
    stamp_segment({.version = first.format, .salt = salt_, .log_id = log_id_, .base = raw(base_)}, opening);
    parts.emplace_back(opening.data(), opening.size());
  }

  std::vector<BatchHeader> headers;
  headers.reserve(batches.size());
  for (const Batch& batch : batches) {
    const auto own = encode(batch, first.header(), salt_, headers.emplace_back());
    parts.insert(parts.end(), own.begin(), own.end());
  }
  file_->append(first.position - base_, parts);
  if (room > 0) make_room(batches.back().end() - base_, batches.back().end() - first.position, room);
  file_->sync();

  // The name comes last, so that a crash never leaves a segment without its header and first batch.
  if (first.opens_segment) {
    directory_.rename(kNewName, segment_name(base_));
    directory_.sync();
    note_newest_segment(directory_, base_);
    file_ = directory_.open(segment_name(base_));  // So that later errors give this name.
  }
}

// The positions and the salt are about to be used again, so each step is synced: an old batch that came back after a
// crash would verify.
void LogWriter::cut(Position position) {
  auto bases = list_segments(directory_);
  note_newest_segment(directory_, *std::prev(std::ranges::lower_bound(bases, position)));
  for (; bases.back() >= position; bases.pop_back()) {
    directory_.remove(segment_name(bases.back()));
    directory_.sync();
  }
  open_last_segment();
  file_->truncate(position - base_);
  file_->sync();
}

void LogWriter::require_mendable(Position position) {
  if (position < base_) return;
  const bool is_there = std::ranges::count(list_segments(directory_), base_) > 0;
  if (!is_there || SegmentReader(directory_, base_).header().salt != salt_)
    throw LogDamaged(directory_.path_of(segment_name(base_)) + " is missing, or has lost its header", base_);
}

void LogWriter::mend(std::uint64_t log_id, std::span<const Batch> batches, std::uint32_t salt) {
  const Batch& first = batches.front();
  const auto bases = list_segments(directory_);
  const auto next = std::ranges::upper_bound(bases, first.position);
  if (!first.opens_segment && next == bases.begin()) return;
  const Position base = first.opens_segment ? first.position : *std::prev(next);
  if (std::ranges::count(bases, base) == 0) std::ignore = directory_.create(segment_name(base));

  SegmentReader reader(directory_, base);
  reader.file().sync();  // A crash may have left a cut that is not durable yet.
  if (reader.has_header() || has_batch(reader, base)) salt = reader.header().salt;
  if (!reader.has_header()) {
    std::array<char, sizeof(SegmentHeader)> opening{};
    stamp_segment({.version = first.format, .salt = salt, .log_id = log_id, .base = raw(base)}, opening);
    reader.file().write(0, {opening.data(), opening.size()});
  }
  for (const Batch& batch : batches) {
    if (batch.opens_segment && batch.position != base) break;
    if (has_batch(reader, batch.position)) continue;
    BatchHeader header;
    std::string bytes;
    for (const std::string_view part : encode(batch, batch.header(), salt, header)) bytes += part;
    reader.file().write(batch.header() - base, bytes);
  }
  reader.file().sync();
  directory_.sync();
  if (file_ && base == base_) open_last_segment();  // It keeps a copy of the last block.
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
