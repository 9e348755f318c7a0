#include "storage/log/tail.hpp"

#include <utility>

#include "storage/fs/invariant.hpp"

namespace halfmq::storage {
namespace {

std::size_t memory_of(const Batch& batch) { return 2 * sizeof batch + batch.records->capacity(); }

}  // namespace

bool LogTail::at_new_segment() const {
  return records_.empty() && (!segment_base_ || segment_ended_ || open_.position - *segment_base_ >= segment_bytes());
}

LogTail::Slot LogTail::append(std::size_t size) {
  if (records_.empty()) {
    open_.opens_segment = at_new_segment();
    segment_ended_ = false;
    // Batches of halves and of verdicts tend to alternate, so reserve for the larger of the last two.
    if (sealed_.size() > 1)
      records_.reserve(std::max(sealed_.back().records->size(), sealed_.end()[-2].records->size()) * 5 / 4);
  }
  const std::size_t start = records_.size();
  records_.resize(start + sizeof(RecordLength) + size);

  const auto record = std::span(records_).subspan(start);
  store(RecordLength(static_cast<std::uint32_t>(size)), record);
  return {open_.first_record() + start + sizeof(RecordLength), record.subspan(sizeof(RecordLength))};
}

const Batch& LogTail::seal(const RaftEntry& entry) {
  Batch batch = open_;
  batch.entry = entry;
  batch.records = std::make_shared<const std::string>(std::exchange(records_, {}));
  add(batch);
  return sealed_.back();
}

void LogTail::add(const Batch& batch) {
  invariant(records_.empty() && batch.position == open_.position, "a batch begins where the log ends");
  invariant(batch.entry.id.index == last().index + 1 || batch.entry.id == EntryId{}, "entries are numbered in a row");
  if (batch.opens_segment) segment_base_ = batch.position;
  sealed_.push_back(batch);
  sealed_memory_ += memory_of(batch);
  open_ = {.position = batch.end()};
}

void LogTail::cut(Position position, Position segment_base) {
  for (; !sealed_.empty() && sealed_.back().position >= position; sealed_.pop_back())
    sealed_memory_ -= memory_of(sealed_.back());
  invariant(position == after(last().index).position, "the log is cut between two batches that are in memory");
  segment_base_ = segment_base;
  open_ = {.position = position};
  records_ = {};
}

Position LogTail::end() const { return records_.empty() ? open_.position : open_.first_record() + records_.size(); }

const Batch* LogTail::at(std::uint64_t index) const {
  return index > start_.last.index && index <= last().index ? &sealed_[index - start_.last.index - 1] : nullptr;
}

LogTail::Boundary LogTail::after(std::uint64_t index) const {
  if (index == start_.last.index) return start_;
  const Batch& batch = sealed_.at(index - start_.last.index - 1);
  return {batch.end(), batch.entry.id};
}

std::optional<std::string_view> LogTail::find(const Extent& extent) const {
  if (extent.size == 0) return std::string_view{};  // It could lie on the edge between two batches.
  if (extent.position >= open_.position)
    return std::string_view(records_).substr(extent.position - open_.first_record(), extent.size);
  if (extent.position < start_.position) return std::nullopt;
  const Batch& batch = *std::prev(std::ranges::upper_bound(sealed_, extent.position, {}, &Batch::position));
  return std::string_view(*batch.records).substr(extent.position - batch.first_record(), extent.size);
}

void LogTail::trim(Position limit, std::size_t keep_bytes) {
  for (; sealed_memory_ > keep_bytes && sealed_.front().end() <= limit; sealed_.pop_front()) {
    sealed_memory_ -= memory_of(sealed_.front());
    start_ = {sealed_.front().end(), sealed_.front().entry.id};
  }
}

}  // namespace halfmq::storage
