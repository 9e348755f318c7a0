#include "storage/log/segment_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace halfmq::storage {
namespace {

constexpr std::size_t kWindowBytes = std::size_t{1} << 20U;

}  // namespace

std::vector<Position> list_segments(Directory& directory) {
  std::vector<Position> bases;
  for (const auto& name : directory.list()) {
    if (const auto base = parse_segment_name(name)) bases.push_back(*base);
  }
  std::ranges::sort(bases);
  return bases;
}

SegmentReader::SegmentReader(Directory& directory, Position base)
    : path_(directory.path_of(segment_name(base))),
      file_(directory.open(segment_name(base))),
      base_(base),
      end_(base + file_->size()) {
  const std::string bytes = file_->read(0, sizeof(SegmentHeader));
  header_ = load<SegmentHeader>(bytes);  // Even a damaged header may have an intact salt.
  has_header_ = verify_segment(bytes, base).has_value();
}

void SegmentReader::require_header() const {
  if (!has_header_) damaged(base_, "its header does not verify");
  if (header_.version == kFormatVersion) return;
  throw std::runtime_error(
      fmt::format("{} has format {}; this broker reads format {}", path_, header_.version.value(), kFormatVersion));
}

std::optional<BatchHeader> SegmentReader::batch_at(Position at) {
  if (end_ < at + sizeof(BatchHeader)) return std::nullopt;
  const auto claimed = load<BatchHeader>(read(at, sizeof(BatchHeader)));
  if (claimed.position != raw(at)) return std::nullopt;
  return verify_batch(read(at, sizeof(BatchHeader) + padded(claimed.record_bytes)), at, header_.salt);
}

std::optional<BatchHeader> SegmentReader::find_batch(Position from) {
  for (Position at = from; at < end_; at = at + kBatchAlignment) {
    if (const auto batch = batch_at(at)) return batch;
  }
  return std::nullopt;
}

Position SegmentReader::visit(const BatchHeader& batch, const RecordVisitor& visitor) {
  const Position first = Position{batch.position.value()} + sizeof(BatchHeader);
  const Position end = first + batch.record_bytes;
  for (Position at = first; at < end;) {
    const std::uint32_t length = load<RecordLength>(read(at, sizeof(RecordLength)));
    at = at + sizeof(RecordLength);
    if (at + length > end) damaged(at, "a record reaches past its batch");
    visitor(at, read(at, length));
    at = at + length;
  }
  return first + padded(batch.record_bytes);
}

bool SegmentReader::is_blank_from(Position from) {
  for (Position at = from; at < end_; at = at + kWindowBytes) {
    if (read(at, kWindowBytes).find_first_not_of('\0') != std::string_view::npos) return false;
  }
  return true;
}

std::string_view SegmentReader::read(Position at, std::size_t size) {
  if (at < window_start_ || std::min(at + size, end_) > window_start_ + window_.size()) {
    window_ = file_->read(at - base_, std::min(std::max(size, kWindowBytes), end_ - at));
    window_start_ = at;
  }
  return std::string_view(window_).substr(at - window_start_, size);
}

void SegmentReader::damaged(Position at, std::string_view what) const {
  throw LogDamaged(fmt::format("{} is damaged at byte {}: {}", path_, at - base_, what));
}

}  // namespace halfmq::storage
