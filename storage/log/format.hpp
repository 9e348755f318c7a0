// The bytes of the log, as docs/storage.md draws them.
//
//   segment = SegmentHeader, batch...          named after the position of its first byte
//   batch   = BatchHeader, record..., padding  the unit of writing: after a crash it is whole or absent
//   record  = RecordLength, bytes
#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "storage/fs/position.hpp"

namespace halfmq::storage {

inline constexpr std::uint32_t kFormatVersion = 2;
inline constexpr std::size_t kBatchAlignment = 8;

using U32 = boost::endian::little_uint32_t;
using U64 = boost::endian::little_uint64_t;
using RecordLength = U32;

struct SegmentHeader {
  std::array<char, 8> magic{'H', 'a', 'l', 'f', 'M', 'Q', 'l', 'g'};
  U32 version = kFormatVersion;
  U32 salt = 0;    // Seeds the batches' checksums, so that no message body or stale block can pass for a batch.
  U64 log_id = 0;  // Random, and the same in every segment of a log.
  U64 base = 0;
  U32 reserved = 0;
  U32 checksum = 0;  // Of the bytes before it.
};

struct BatchHeader {
  U32 checksum = 0;  // Of the rest of the batch.
  U32 record_bytes = 0;
  U64 position = 0;    // The position of this header.
  U64 durable_to = 0;  // Everything below this was on disk before the batch was written.
  // Format 1 ends here. The rest is a RaftEntry.
  U64 term = 0;
  U64 index = 0;
  U64 commit = 0;
  U64 member = 0;
  U32 change = 0;
  U32 reserved = 0;
};

static_assert(sizeof(SegmentHeader) == 40 && sizeof(BatchHeader) == 64);

[[nodiscard]] constexpr std::size_t batch_header_bytes(std::uint32_t format) {
  return format == 1 ? offsetof(BatchHeader, term) : sizeof(BatchHeader);
}

// Bytes that were once durable are missing or wrong. The message names the file and the position.
class LogDamaged : public std::runtime_error {
 public:
  LogDamaged(const std::string& what, Position position) : std::runtime_error(what), position_(position) {}

  // A place in the segment that is at fault.
  [[nodiscard]] Position position() const { return position_; }

 private:
  Position position_;
};

// Reads a fixed layout from the front of `bytes`. Fields that they do not reach keep their defaults.
template <class Layout>
[[nodiscard]] Layout load(std::string_view bytes) {
  Layout layout{};
  bytes.copy(reinterpret_cast<char*>(&layout), sizeof layout);
  return layout;
}

template <class Layout>
void store(const Layout& layout, std::span<char> bytes) {
  std::memcpy(bytes.data(), &layout, sizeof layout);
}

[[nodiscard]] constexpr std::size_t padded(std::size_t bytes) {
  return (bytes + kBatchAlignment - 1) / kBatchAlignment * kBatchAlignment;
}

[[nodiscard]] std::string segment_name(Position base);
[[nodiscard]] std::optional<Position> parse_segment_name(std::string_view name);

[[nodiscard]] inline std::string_view bytes_of(const BatchHeader& header, std::uint32_t format) {
  return {reinterpret_cast<const char*>(&header), batch_header_bytes(format)};
}
[[nodiscard]] inline std::string_view padding_after(std::size_t bytes) {
  static constexpr std::array<char, kBatchAlignment> kZeros{};
  return {kZeros.data(), padded(bytes) - bytes};
}

// Writes `header`, with its checksum, at the front of `bytes`.
void stamp_segment(SegmentHeader header, std::span<char> bytes);
// Returns the header at the front of `bytes`, if it is intact and belongs at `position`.
[[nodiscard]] std::optional<SegmentHeader> verify_segment(std::string_view bytes, Position position);

// The parts are a batch's bytes, from its header to its padding.
[[nodiscard]] std::uint32_t batch_checksum(std::span<const std::string_view> parts, std::uint32_t salt);

}  // namespace halfmq::storage
