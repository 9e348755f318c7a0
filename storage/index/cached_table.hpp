#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "storage/fs/position.hpp"
#include "storage/index/index.hpp"

namespace halfmq::storage {

// A table of the index that is too large for memory. The table does no I/O: its owner loads and saves pages through
// this interface. Not thread-safe.
//
// Reading never blocks: a miss notes that a page is wanted, and the reader tries again once that has been loaded.
class CachedTable {
 public:
  using PageId = std::pair<std::uint64_t, std::uint64_t>;

  virtual ~CachedTable() = default;

  // The pages that reads have missed since the last call. Read each one's query() and pass the rows to fill().
  [[nodiscard]] virtual std::vector<PageId> take_wanted() = 0;
  [[nodiscard]] virtual RowQuery query(PageId id) const = 0;
  virtual void fill(PageId id, const std::vector<std::string>& rows) = 0;

  // Adds the rows written since the last checkpoint to `changes`. They stay in memory until saved() is called.
  virtual void save(Position checkpoint, RowChanges& changes) = 0;
  virtual void saved() = 0;
  // The size of the changes that await save(), in whole pages.
  [[nodiscard]] virtual std::size_t unsaved_pages() const = 0;

  // Evicts pages that can be loaded again, until about `keep` of them are left.
  virtual void trim(std::size_t keep) = 0;
};

}  // namespace halfmq::storage
