#include "storage/log/segment_reader.hpp"

#include <fmt/format.h>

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

void read_batches(Directory& directory, Position from, Position until, const std::function<void(const Batch&)>& visit) {
  const auto bases = list_segments(directory);
  for (Position at = from; at < until;) {
    const auto next = std::ranges::upper_bound(bases, at);
    if (next == bases.begin())
      throw LogDamaged(fmt::format("{} lacks the segment with position {}", directory.path_of(""), raw(at)), at);
    SegmentReader reader(directory, *std::prev(next));
    reader.require_header();
    while (at < until && (next == bases.end() || at < *next)) {
      const auto batch = reader.batch_at(at);
      if (!batch && at >= reader.end_of_file()) reader.damaged(at, "it is cut short, or the next file is missing");
      if (!batch) reader.damaged(at, "a batch does not verify");
      visit(*batch);
      at = batch->end();
    }
    // A pass over the log must not push out what consumers read, and the next scrub should see the disk itself.
    reader.file().uncache(0, at - *std::prev(next));
  }
}

Checked check_batches(Directory& directory, Position from, Position until,
                      const std::function<void(const Batch&)>& visit) {
  Checked checked{from, ""};
  try {
    read_batches(directory, from, until, [&](const Batch& batch) {
      visit(batch);
      checked.end = batch.end();
    });
  } catch (const LogDamaged& damage) {
    checked.damage = damage.what();
  } catch (const std::system_error& error) {
    checked.damage = error.what();
  }
  return checked;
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
  if (header_.version <= kFormatVersion) return;
  throw std::runtime_error(
      fmt::format("{} has format {}; this broker reads format {}", path_, header_.version.value(), kFormatVersion));
}

std::optional<StoredBatch> SegmentReader::batch_at(Position at) {
  at = std::max(at, first_batch());
  const std::uint32_t format = header_.version;
  const std::size_t head = batch_header_bytes(format);
  if (end_ < at + head) return std::nullopt;
  const auto header = load<BatchHeader>(read(at, head));
  const std::size_t size = head + padded(header.record_bytes);
  if (header.position != raw(at) || end_ < at + size) return std::nullopt;
  const std::string_view bytes = read(at, size);
  if (header.checksum != batch_checksum({&bytes, 1}, header_.salt)) return std::nullopt;

  auto records = std::make_shared<const std::string>(bytes.substr(head, header.record_bytes));
  if (!are_whole_records(*records)) damaged(at, "a record reaches past its batch");
  const bool is_first = at == first_batch();
  const RaftEntry entry{{header.index, header.term}, header.commit, header.member, header.change};
  return StoredBatch{{is_first ? base_ : at, is_first, format, entry, std::move(records)},
                     Position{header.durable_to.value()}};
}

std::optional<StoredBatch> SegmentReader::find_batch(Position from) {
  for (Position at = from; at < end_; at = at + kBatchAlignment) {
    if (auto batch = batch_at(at)) return batch;
  }
  return std::nullopt;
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
  throw LogDamaged(fmt::format("{} is damaged at byte {}: {}", path_, at - base_, what), at);
}

}  // namespace halfmq::storage
