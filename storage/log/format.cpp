#include "storage/log/format.hpp"

#include <fmt/format.h>

#include <charconv>

namespace halfmq::storage {
namespace {

std::uint32_t segment_checksum(std::string_view bytes) {
  return crc32c(bytes.substr(0, sizeof(SegmentHeader) - sizeof(U32)));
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

std::optional<SegmentHeader> verify_segment(std::string_view bytes, Position position) {
  if (bytes.size() < sizeof(SegmentHeader)) return std::nullopt;
  const auto header = load<SegmentHeader>(bytes);
  if (header.checksum != segment_checksum(bytes) || header.base != raw(position)) return std::nullopt;
  return header;
}

std::uint32_t batch_checksum(std::span<const std::string_view> parts, std::uint32_t salt) {
  std::uint32_t checksum = crc32c(parts.front().substr(sizeof(U32)), salt);
  for (const std::string_view part : parts.subspan(1)) checksum = crc32c(part, checksum);
  return checksum;
}

}  // namespace halfmq::storage
