#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace halfmq {

// The number inside a strong type.
template <class Enum>
  requires std::is_enum_v<Enum>
[[nodiscard]] constexpr auto raw(Enum value) {
  return static_cast<std::underlying_type_t<Enum>>(value);
}

}  // namespace halfmq

namespace halfmq::storage {

// A byte offset in the log, counted across all its segments.
enum class Position : std::uint64_t {};

[[nodiscard]] constexpr Position operator+(Position position, std::uint64_t bytes) {
  return Position{raw(position) + bytes};
}
[[nodiscard]] constexpr std::uint64_t operator-(Position later, Position earlier) { return raw(later) - raw(earlier); }

// CRC-32C, continued from `seed`.
[[nodiscard]] std::uint32_t crc32c(std::string_view bytes, std::uint32_t seed = 0);

// CRC-64/XZ, continued from `seed`.
[[nodiscard]] std::uint64_t crc64(std::string_view bytes, std::uint64_t seed = 0);

// A range of bytes in the log. It has its own checksum, so that it can be verified without reading the whole batch.
struct Extent {
  Position position{};
  std::uint32_t size = 0;
  std::uint32_t checksum = 0;

  [[nodiscard]] static Extent of(Position position, std::string_view bytes) {
    return {position, static_cast<std::uint32_t>(bytes.size()), crc32c(bytes)};
  }
};

}  // namespace halfmq::storage
