#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <ranges>
#include <type_traits>

#include "storage/index/cached_table.hpp"

namespace halfmq::storage {

// Posting lists: finds the newest values that were added under a key. A checkpoint writes one row for each key with new
// values. Values are stored as raw bytes, so a change to Value changes the layout of the index.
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
    for (const auto* recent : {&unsaved_, &saving_}) {
      for (const Posting& posting : *recent | std::views::reverse) {
        if (posting.key == key) note(posting.value);
      }
    }
    std::ranges::for_each(*stored, note);
    return found;
  }

  [[nodiscard]] std::vector<PageId> take_wanted() override { return std::exchange(wanted_, {}); }
  [[nodiscard]] RowQuery query(PageId id) const override { return {row_key(table_, {id.first}), kNewest}; }

  void fill(PageId id, const std::vector<std::string>& rows) override {
    if (id.second != generation_) return;
    auto& values = loaded_.at(id.first).emplace();
    for (const std::string& row : rows) {
      if (row.size() % sizeof(Value) != 0) throw IndexDamaged("a posting of the index has the wrong size");
      for (std::size_t at = 0; at < row.size() && values.size() < kNewest; at += sizeof(Value)) {
        std::memcpy(&values.emplace_back(), &row[at], sizeof(Value));
      }
    }
  }

  void save(Position checkpoint, RowChanges& changes) override {
    saving_ = std::exchange(unsaved_, {});
    std::ranges::sort(saving_, {}, [](const Posting& posting) { return std::pair(posting.key, posting.serial); });
    for (auto posting = saving_.rbegin(); posting != saving_.rend();) {
      const std::uint64_t key = posting->key;
      std::string row;
      for (; posting != saving_.rend() && posting->key == key; ++posting) {
        if (row.size() < kNewest * sizeof(Value))
          row.append(reinterpret_cast<const char*>(&posting->value), sizeof(Value));
      }
      changes.push_back({row_key(table_, {key, ~raw(checkpoint)}), std::move(row)});  // Sorts the newest first.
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

  void forget_loaded() {
    loaded_.clear();
    ++generation_;
  }

  char table_;
  std::vector<Posting> unsaved_;
  std::vector<Posting> saving_;
  std::uint64_t generation_ = 0;  // The second half of a PageId. It lets fill() ignore a load that is out of date.
  mutable std::map<std::uint64_t, std::optional<std::vector<Value>>> loaded_;
  mutable std::vector<PageId> wanted_;
};

}  // namespace halfmq::storage
