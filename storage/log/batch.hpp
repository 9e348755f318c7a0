#pragma once

#include <memory>
#include <string>

#include "storage/log/format.hpp"

namespace halfmq::storage {

// Names one entry of the replicated log. Index 0 stands for all that was written before the log had entries.
struct EntryId {
  std::uint64_t index = 0;
  std::uint64_t term = 0;

  friend bool operator==(const EntryId&, const EntryId&) = default;
};

// The entry that a batch is. The log only stores these fields; broker/raft/ gives them their meaning.
struct RaftEntry {
  EntryId id;
  std::uint64_t commit = 0;  // The highest index that was known to be committed when the batch was sealed.
  std::uint64_t member = 0;  // The node that `change` is about.
  std::uint32_t change = 0;  // Zero unless the entry changes the cluster's members.
};

// The records that are written together. It is the same on every node, and cheap to copy.
struct Batch {
  Position position{};  // Where its first header begins, which is the segment's if it opens one.
  bool opens_segment = false;
  std::uint32_t format = kFormatVersion;
  RaftEntry entry;
  std::shared_ptr<const std::string> records;  // Each with its length before it. A mark has none.

  [[nodiscard]] Position header() const { return position + (opens_segment ? sizeof(SegmentHeader) : 0); }
  [[nodiscard]] Position first_record() const { return header() + batch_header_bytes(format); }
  [[nodiscard]] Position end() const { return first_record() + padded(records->size()); }
};

// Whether the bytes are a row of lengths and records, with nothing left over.
[[nodiscard]] inline bool are_whole_records(std::string_view bytes) {
  while (bytes.size() >= sizeof(RecordLength)) {
    const std::size_t size = sizeof(RecordLength) + load<RecordLength>(bytes);
    if (size > bytes.size()) return false;
    bytes.remove_prefix(size);
  }
  return bytes.empty();
}

// Calls `visit` with the position and the bytes of each record.
template <class Visit>
void for_each_record(const Batch& batch, Visit&& visit) {
  const std::string_view bytes = *batch.records;
  for (std::size_t at = 0; at < bytes.size();) {
    const std::size_t size = load<RecordLength>(bytes.substr(at));
    at += sizeof(RecordLength);
    visit(batch.first_record() + at, bytes.substr(at, size));
    at += size;
  }
}

}  // namespace halfmq::storage
