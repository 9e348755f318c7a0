#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>

#include "storage/index/cached_table.hpp"

namespace halfmq::storage {

// Posting lists: finds the values that were added under a key, newest first. A checkpoint writes a key's new values in
// rows of up to kNewest. Values are stored as raw bytes, so a change to Value changes the layout of the index.
template <class Value>
class Postings final : public CachedTable {
  static_assert(std::has_unique_object_representations_v<Value>);

 public:
  static constexpr std::size_t kNewest = 100;

  explicit Postings(char table) : table_(table) {}

  void add(std::uint64_t key, const Value& value) { unsaved_.push_back({key, unsaved_.size(), value}); }

  // Up to kNewest distinct values, newest first. Nothing while they are being loaded.
  [[nodiscard]] std::optional<std::vector<Value>> find(std::uint64_t key) const {
    const auto [loaded, missed] = loaded_.try_emplace(key);
    if (missed) wanted_.emplace_back(key, generation_);
    const auto& stored = loaded->second;
    if (!stored) return std::nullopt;

    std::vector<Value> found;
    const auto note = [&](const Value& value) {
      if (found.size() < kNewest && std::ranges::find(found, value) == found.end()) found.push_back(value);
    };
    for_each_recent(key, note);
    std::ranges::for_each(*stored, note);
    return found;
  }

  // A part of a key's list. `next` is the cursor of the part after it, and empty at the end.
  struct Page {
    std::vector<Value> values;
    std::string next;
  };

  // For reading a whole list, beginning with an empty cursor. A value can come twice. Nothing while it is being loaded.
  [[nodiscard]] std::optional<Page> page(std::uint64_t key, const std::string& cursor) const {
    const auto [asked, missed] = pages_.try_emplace(cursor.empty() ? row_key(table_, {key}) : cursor);
    if (missed) {
      wanted_.emplace_back(++last_cursor_, kByCursor);
      cursors_[last_cursor_] = asked->first;
    }
    std::optional<Page> page = std::exchange(asked->second, std::nullopt);
    if (!page) return page;
    pages_.erase(asked);
    if (!cursor.empty()) return page;
    std::vector<Value> recent;
    for_each_recent(key, [&](const Value& value) { recent.push_back(value); });
    page->values.insert(page->values.begin(), recent.begin(), recent.end());
    return page;
  }

  [[nodiscard]] std::vector<PageId> take_wanted() override { return std::exchange(wanted_, {}); }
  [[nodiscard]] RowQuery query(PageId id) const override {
    if (id.second != kByCursor) return {row_key(table_, {id.first}), kNewest};
    const std::string& cursor = cursors_.at(id.first);
    return {cursor.substr(0, row_key(table_, {0}).size()), kNewest, cursor};
  }

  void fill(PageId id, const std::vector<std::string>& rows) override {
    if (id.second == generation_) loaded_.at(id.first) = decode(rows, kNewest);
    const auto cursor = id.second == kByCursor ? cursors_.extract(id.first) : typename Cursors::node_type();
    if (cursor)
      pages_.at(cursor.mapped()) = Page{decode(std::span(rows).first(rows.size() - 1), SIZE_MAX), rows.back()};
  }

  void save(Position checkpoint, RowChanges& changes) override {
    saving_ = std::exchange(unsaved_, {});
    std::ranges::sort(saving_, {}, [](const Posting& posting) { return std::pair(posting.key, posting.serial); });
    std::uint64_t part = 0;
    for (auto posting = saving_.rbegin(); posting != saving_.rend();) {
      const std::uint64_t key = posting->key;
      std::string row;
      for (; posting != saving_.rend() && posting->key == key && row.size() < kNewest * sizeof(Value); ++posting)
        row.append(reinterpret_cast<const char*>(&posting->value), sizeof(Value));
      // This sorts the newest first. Every row's key ends with its checkpoint, by which stale rows are found.
      const std::uint64_t age = ~raw(checkpoint);
      changes.push_back(
          {part == 0 ? row_key(table_, {key, age}) : row_key(table_, {key, age, part, age}), std::move(row)});
      part = posting != saving_.rend() && posting->key == key ? part + 1 : 0;
    }
  }

  // Lists that were loaded before the checkpoint lack its rows, so they are dropped.
  void saved() override {
    if (!std::exchange(saving_, {}).empty()) forget_loaded();
  }

  [[nodiscard]] std::size_t unsaved_pages() const override { return 0; }
  [[nodiscard]] std::size_t unsaved_values() const { return unsaved_.size(); }

  // Ignores the requested size, because one reader may need a key for every consumer group at once.
  void trim(std::size_t) override {
    if (loaded_.size() > kMaxLoadedKeys) forget_loaded();
  }

 private:
  static constexpr std::size_t kMaxLoadedKeys = 65'536;

  struct Posting {
    std::uint64_t key;
    std::size_t serial;
    Value value;
  };

  using Cursors = std::map<std::uint64_t, std::string>;
  // In place of a generation, marks a PageId whose first half is the number of a cursor.
  static constexpr std::uint64_t kByCursor = UINT64_MAX;

  template <class Visit>
  void for_each_recent(std::uint64_t key, Visit visit) const {
    for (const auto* recent : {&unsaved_, &saving_}) {
      for (const Posting& posting : *recent | std::views::reverse) {
        if (posting.key == key) visit(posting.value);
      }
    }
  }

  static std::vector<Value> decode(std::span<const std::string> rows, std::size_t limit) {
    std::vector<Value> values;
    for (const std::string& row : rows) {
      if (row.size() % sizeof(Value) != 0) throw IndexDamaged("a posting of the index has the wrong size");
      for (std::size_t at = 0; at < row.size() && values.size() < limit; at += sizeof(Value))
        std::memcpy(&values.emplace_back(), &row[at], sizeof(Value));
    }
    return values;
  }

  void forget_loaded() {
    loaded_.clear();
    pages_.clear();
    cursors_.clear();
    std::erase_if(wanted_, [](PageId id) { return id.second == kByCursor; });
    ++generation_;
  }

  char table_;
  std::vector<Posting> unsaved_;
  std::vector<Posting> saving_;
  std::uint64_t generation_ = 0;  // The second half of a PageId. It lets fill() ignore a load that is out of date.
  mutable std::map<std::uint64_t, std::optional<std::vector<Value>>> loaded_;
  mutable std::vector<PageId> wanted_;
  mutable std::map<std::string, std::optional<Page>> pages_;  // By cursor. Each is dropped once it has been read.
  mutable Cursors cursors_;                                   // Of the pages that are being loaded.
  mutable std::uint64_t last_cursor_ = 0;
};

}  // namespace halfmq::storage
