#include "storage/log/format.hpp"

#include <fmt/core.h>

#include <charconv>

namespace halfmq::storage {
namespace {

std::uint32_t segment_checksum(std::string_view bytes) {
  return crc32c(bytes.substr(0, sizeof(SegmentHeader) - sizeof(U32)));
}

std::uint32_t batch_checksum(std::string_view batch, std::uint32_t salt) {
  return crc32c(batch.substr(sizeof(U32)), salt);
}

}  // namespace

std::string segment_name(Position base) { return fmt::format("{:020}.log", raw(base)); }

std::optional<Position> parse_segment_name(std::string_view name) {
  std::uint64_t base = 0;
  std::from_chars(name.begin(), name.end(), base);
  if (name != segment_name(Position{base})) return std::nullopt;
  return Position{base};
}

void stamp_segment(SegmentHeader header, std::span<char> bytes) {
  store(header, bytes);
  header.checksum = segment_checksum({bytes.data(), bytes.size()});
  store(header, bytes);
}

void stamp_batch(BatchHeader header, std::uint32_t salt, std::span<char> bytes) {
  store(header, bytes);
  header.checksum = batch_checksum({bytes.data(), bytes.size()}, salt);
  store(header, bytes);
}

std::optional<SegmentHeader> verify_segment(std::string_view bytes, Position position) {
  if (bytes.size() < sizeof(SegmentHeader)) return std::nullopt;
  const auto header = load<SegmentHeader>(bytes);
  if (header.checksum != segment_checksum(bytes) || header.base != raw(position)) return std::nullopt;
  return header;
}

std::optional<BatchHeader> verify_batch(std::string_view bytes, Position position, std::uint32_t salt) {
  if (bytes.size() < sizeof(BatchHeader)) return std::nullopt;
  const auto header = load<BatchHeader>(bytes);
  const std::size_t size = sizeof header + padded(header.record_bytes);
  if (header.position != raw(position) || size > bytes.size()) return std::nullopt;
  if (header.checksum != batch_checksum(bytes.substr(0, size), salt)) return std::nullopt;
  return header;
}

}  // namespace halfmq::storage
