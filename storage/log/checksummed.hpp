// Small pieces of data with a checksum before them.
#pragma once

#include <optional>
#include <string>

#include "storage/log/format.hpp"

namespace halfmq::storage {

[[nodiscard]] inline std::string with_checksum(std::string_view contents) {
  std::string bytes(sizeof(U32), '\0');
  store(U32(crc32c(contents)), bytes);
  return bytes.append(contents);
}

// Nothing unless the bytes are intact.
[[nodiscard]] inline std::optional<std::string> without_checksum(std::string_view bytes) {
  if (bytes.size() < sizeof(U32) || load<U32>(bytes) != crc32c(bytes.substr(sizeof(U32)))) return std::nullopt;
  return std::string(bytes.substr(sizeof(U32)));
}

}  // namespace halfmq::storage
