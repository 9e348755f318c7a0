#pragma once

#include <span>
#include <string>
#include <vector>

#include "storage/fs/directory.hpp"
#include "storage/fs/position.hpp"

namespace halfmq::storage {

// An extent's verified bytes, or else what is wrong with them, naming the file and the position.
struct Content {
  std::string bytes;
  std::string damage;
};

// A durable extent, the segment that holds it, and where its bytes should go.
struct ColdRead {
  Extent extent;
  Position segment;
  std::size_t slot;
};

// Fills `contents[read.slot]` for each read. Neighbouring extents share one system call. Blocks.
void read_extents(Directory& directory, std::vector<ColdRead> reads, std::span<Content> contents);

}  // namespace halfmq::storage
