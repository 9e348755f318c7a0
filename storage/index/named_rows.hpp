#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "storage/index/cached_table.hpp"

namespace halfmq::storage {

// A cached table of copies of log records, keyed by a name that users choose. Most lookups find no row.
class NamedRows final : public CachedTable {
 public:
  struct Row {
    Position position{};  // Where the record is in the log.
    std::string bytes;
  };

  struct Found {
    const Row* row = nullptr;  // Valid until the table next changes.
    bool loading = false;
  };

  explicit NamedRows(char table) : table_(table) {}

  // Throws IndexDamaged.
  [[nodiscard]] static Row decode(std::string_view stored);

  void put(const std::string& name, Row row);
  [[nodiscard]] Found find(const std::string& name) const;
  // Evicts a name that will not be looked up for some time.
  void release(const std::string& name) { cache_.erase(name); }

  // Blocks. No checkpoint may be under way.
  void visit_all(Index& index, const std::function<void(const Row&)>& visit) const;

  [[nodiscard]] std::vector<PageId> take_wanted() override { return std::exchange(wanted_, {}); }
  [[nodiscard]] RowQuery query(PageId id) const override { return {table_ + loads_.at(id.first)}; }
  void fill(PageId id, const std::vector<std::string>& rows) override;

  void save(Position checkpoint, RowChanges& changes) override;
  void saved() override { saving_.clear(); }
  [[nodiscard]] std::size_t unsaved_pages() const override { return 0; }
  [[nodiscard]] std::size_t unsaved_rows() const { return unsaved_.size(); }
  void trim(std::size_t keep) override;

 private:
  using Rows = boost::unordered_flat_map<std::string, Row>;

  struct Cached {
    // The number of the load that this entry waits for, or zero. An older load may have read the row before a put().
    std::uint64_t load = 0;
    std::optional<Row> row;
  };

  char table_;
  Rows unsaved_;
  Rows saving_;
  mutable boost::unordered_flat_map<std::string, Cached> cache_;
  std::size_t filled_bytes_ = 0;  // The bytes loaded since the cache was last emptied.
  mutable boost::unordered_flat_map<std::uint64_t, std::string> loads_;
  mutable std::uint64_t last_load_ = 0;
  mutable std::vector<PageId> wanted_;
};

}  // namespace halfmq::storage
