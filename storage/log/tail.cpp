#include "storage/log/tail.hpp"

#include <algorithm>
#include <utility>

#include "storage/log/format.hpp"

namespace halfmq::storage {
namespace {

std::size_t memory_of(const Batch& batch) { return sizeof batch + batch.bytes.capacity(); }

}  // namespace

LogTail::LogTail(const RecoveredLog& log, std::size_t segment_bytes)
    : segment_bytes_(segment_bytes), open_{.position = log.end} {
  if (!log.segments.empty()) segment_base_ = log.segments.back();
}

bool LogTail::at_new_segment() const {
  return open_.bytes.empty() &&
         (!segment_base_ || segment_ended_ || open_.position - *segment_base_ >= segment_bytes());
}

LogTail::Slot LogTail::append(std::size_t size) {
  if (open_.bytes.empty()) {
    open_.opens_segment = std::exchange(follows_, std::nullopt).value_or(at_new_segment());
    if (open_.opens_segment) segment_base_ = open_.position;
    segment_ended_ = false;
    // Reserve for the larger of the last two batches, because batches of halves and of verdicts tend to alternate.
    if (sealed_.size() > 1)
      open_.bytes.reserve(std::max(sealed_.back().bytes.size(), sealed_.end()[-2].bytes.size()) * 5 / 4);
    open_.bytes.resize((open_.opens_segment ? sizeof(SegmentHeader) : 0) + sizeof(BatchHeader));
    // The durable position moves by whole batches, so any position inside this one stands for all of it.
    barrier_ = open_.position + 1;
  }
  const std::size_t start = open_.bytes.size();
  open_.bytes.resize(start + sizeof(RecordLength) + size);
  open_.record_bytes += sizeof(RecordLength) + size;

  const auto record = std::span(open_.bytes).subspan(start);
  store(RecordLength(static_cast<std::uint32_t>(size)), record);
  return {open_.position + start + sizeof(RecordLength), record.subspan(sizeof(RecordLength))};
}

Batch& LogTail::seal() {
  follows_.reset();
  open_.bytes.resize(std::max(sizeof(BatchHeader), padded(open_.bytes.size())));
  sealed_.push_back(std::exchange(open_, Batch{.position = open_.end()}));
  sealed_memory_ += memory_of(sealed_.back());
  return sealed_.back();
}

std::optional<std::string_view> LogTail::find(const Extent& extent) const {
  if (extent.size == 0) return std::string_view{};  // It could lie on the edge between two batches.
  const Batch* batch = &open_;
  if (extent.position < open_.position) {
    if (sealed_.empty() || extent.position < sealed_.front().position) return std::nullopt;
    batch = &*std::prev(std::ranges::upper_bound(sealed_, extent.position, {}, &Batch::position));
  }
  return std::string_view(batch->bytes).substr(extent.position - batch->position, extent.size);
}

void LogTail::trim(Position durable, std::size_t keep_bytes) {
  while (sealed_memory_ > keep_bytes && sealed_.front().end() <= durable) {
    sealed_memory_ -= memory_of(sealed_.front());
    sealed_.pop_front();
  }
}

}  // namespace halfmq::storage
