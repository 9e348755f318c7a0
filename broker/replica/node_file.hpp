// The small file that holds what is one node's own: its id, its term and its vote. These calls block.
#pragma once

#include "proto/peer.pb.h"
#include "storage/fs/directory.hpp"
#include "storage/log/checksummed.hpp"

namespace halfmq::broker {

inline constexpr auto kNodeFileName = ".node";

inline void write_node_file(storage::Directory& directory, const peer::NodeFile& file) {
  replace_file(directory, kNodeFileName, storage::with_checksum(file.SerializeAsString()));
}

// A file that is missing or damaged reads as empty. That is safe, because the node then takes a new id.
[[nodiscard]] inline peer::NodeFile read_node_file(storage::Directory& directory) {
  constexpr std::size_t kMaxBytes = 256;
  if (std::ranges::count(directory.list(), kNodeFileName) == 0) return {};
  const auto bytes = storage::without_checksum(directory.open(kNodeFileName)->read(0, kMaxBytes));
  peer::NodeFile file;
  return bytes && file.ParseFromString(*bytes) ? file : peer::NodeFile();
}

}  // namespace halfmq::broker
