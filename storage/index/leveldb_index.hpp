#pragma once

#include <memory>
#include <string>

#include "storage/index/index.hpp"

namespace halfmq::storage {

// Opens or creates the index in the directory `path`. One that is too damaged to open is replaced by an empty one.
[[nodiscard]] std::unique_ptr<Index> open_leveldb_index(const std::string& path);
// Like open_leveldb_index(), but it changes nothing on disk: what LevelDB writes stays in memory.
[[nodiscard]] std::unique_ptr<Index> read_leveldb_index(const std::string& path);

}  // namespace halfmq::storage
