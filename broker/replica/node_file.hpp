// The small file that holds what is one node's own: its id, its term and its vote. These calls block.
#pragma once

#include "proto/peer.pb.h"
#include "storage/fs/directory.hpp"
#include "storage/log/format.hpp"

namespace halfmq::broker {

inline constexpr auto kNodeFileName = ".node";

inline void write_node_file(storage::Directory& directory, const peer::NodeFile& file) {
  std::string bytes = std::string(sizeof(storage::U32), '\0') + file.SerializeAsString();
  storage::store(storage::U32(storage::crc32c(std::string_view(bytes).substr(sizeof(storage::U32)))), bytes);
  replace_file(directory, kNodeFileName, bytes);
}

// A file that is missing or damaged reads as empty. That is safe, because the node then takes a new id.
[[nodiscard]] inline peer::NodeFile read_node_file(storage::Directory& directory) {
  constexpr std::size_t kMaxBytes = 256;
  if (std::ranges::count(directory.list(), kNodeFileName) == 0) return {};
  const std::string bytes = directory.open(kNodeFileName)->read(0, kMaxBytes);
  const std::string encoded = bytes.substr(std::min(bytes.size(), sizeof(storage::U32)));
  peer::NodeFile file;
  const bool is_intact =
      storage::load<storage::U32>(bytes) == storage::crc32c(encoded) && file.ParseFromString(encoded);
  return is_intact ? file : peer::NodeFile();
}

}  // namespace halfmq::broker
