// Arrays too large for memory, kept in the index in pages and cached here.
//
// Writing never reads: a checkpoint stores a page's new slots as one more row, and loading a page merges its rows.
#pragma once

#include <bitset>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "storage/index/cached_table.hpp"

namespace halfmq::storage {

// One slot of one array.
struct SlotId {
  std::uint64_t array;
  std::uint64_t index;
};

// A table of fixed-size, untyped slots. A page's id is its array, and its page number within that array.
class Pages : public CachedTable {
 public:
  static constexpr std::size_t kSlotsPerPage = 128;

  Pages(char table, std::size_t slot_bytes) : table_(table), slot_bytes_(slot_bytes) {}

  [[nodiscard]] std::vector<PageId> take_wanted() override { return std::exchange(wanted_, {}); }
  [[nodiscard]] RowQuery query(PageId id) const override {
    return {row_key(table_, {id.first, id.second}), Index::kAllRows};
  }
  void fill(PageId id, const std::vector<std::string>& rows) override;

  void save(Position checkpoint, RowChanges& changes) override;
  void saved() override;
  [[nodiscard]] std::size_t unsaved_pages() const override;
  void trim(std::size_t keep) override;

 protected:
  struct Found {
    const char* bytes = nullptr;
    bool loading = false;
  };

  [[nodiscard]] char* write_slot(SlotId slot);
  [[nodiscard]] Found read_slot(SlotId slot) const;

 private:
  // A page holds only the span of slots that it needs: with thousands of queues, most pages get few writes between
  // checkpoints.
  struct Page {
    std::size_t first = 0;
    std::string slots;
    std::bitset<kSlotsPerPage> present;
    std::bitset<kSlotsPerPage> dirty;
    bool complete = false;  // Every slot that the index has for this page is present here.
    bool loading = false;
    bool saving = false;
    std::uint64_t last_use = 0;
  };

  Page& touch(PageId id) const;
  [[nodiscard]] char* bytes_of(Page& page, std::size_t within) const {
    return &page.slots[(within - page.first) * slot_bytes_];
  }
  [[nodiscard]] char* make_present(Page& page, std::size_t within);

  char table_;
  std::size_t slot_bytes_;
  std::vector<PageId> dirty_;
  std::size_t dirty_bytes_ = 0;  // The size of all the slots that the dirty pages hold.
  std::vector<PageId> saving_;
  mutable boost::unordered_flat_map<PageId, Page> pages_;
  mutable std::vector<PageId> wanted_;
  mutable std::uint64_t uses_ = 0;
};

// The result of a read: the value, no value, or `loading` if its page has to be loaded first.
template <class Value>
struct Lookup {
  std::optional<Value> value;
  bool loading = false;
};

// Pages with typed slots. Values are stored as raw bytes, so a change to Value changes the layout of the index.
template <class Value>
class PagedTable : public Pages {
  static_assert(std::has_unique_object_representations_v<Value>);

 public:
  explicit PagedTable(char table) : Pages(table, sizeof(Value)) {}

  void put(SlotId slot, const Value& value) { std::memcpy(write_slot(slot), &value, sizeof value); }

  [[nodiscard]] Lookup<Value> find(SlotId slot) const {
    const Found found = read_slot(slot);
    if (found.bytes == nullptr) return {.loading = found.loading};
    Value value;
    std::memcpy(&value, found.bytes, sizeof value);
    return {.value = value};
  }
};

}  // namespace halfmq::storage
