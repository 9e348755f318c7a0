#include "storage/index/named_rows.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>

namespace halfmq::storage {
namespace {

// A stored row begins as row_key() writes it: a letter, and the position.
constexpr std::size_t kRowHeadBytes = 1 + sizeof(Position);

constexpr std::size_t kMaxCachedNames = 65'536;
constexpr std::size_t kMaxFilledBytes = std::size_t{64} << 20U;

}  // namespace

NamedRows::Row NamedRows::decode(std::string_view stored) {
  if (stored.size() < kRowHeadBytes) throw IndexDamaged("a row of the index is too short");
  return {Position{boost::endian::load_big_u64(reinterpret_cast<const unsigned char*>(&stored[1]))},
          std::string(stored.substr(kRowHeadBytes))};
}

void NamedRows::put(const std::string& name, Row row) {
  cache_.erase(name);
  unsaved_[name] = std::move(row);
}

NamedRows::Found NamedRows::find(const std::string& name) const {
  for (const Rows* recent : {&unsaved_, &saving_}) {
    if (const auto found = recent->find(name); found != recent->end()) return {&found->second};
  }
  const auto [entry, missed] = cache_.try_emplace(name);
  Cached& cached = entry->second;
  if (missed) {
    loads_[cached.load = ++last_load_] = name;
    wanted_.emplace_back(cached.load, 0);
  }
  return {cached.row ? &*cached.row : nullptr, cached.load != 0};
}

void NamedRows::fill(PageId id, const std::vector<std::string>& rows) {
  const auto cached = cache_.find(loads_.at(id.first));
  loads_.erase(id.first);
  if (cached == cache_.end() || cached->second.load != id.first) return;
  cached->second = {.row = rows.empty() ? std::nullopt : std::optional(decode(rows.front()))};
  if (!rows.empty()) filled_bytes_ += rows.front().size();
}

void NamedRows::visit_all(Index& index, const std::function<void(const Row&)>& visit) const {
  index.scan(row_key(table_), Index::kAllRows, [&](std::string_view stored) { visit(decode(stored)); });
  for (const auto& [name, row] : unsaved_) visit(row);
}

void NamedRows::save(Position, RowChanges& changes) {
  saving_.swap(unsaved_);
  const auto before = static_cast<std::ptrdiff_t>(changes.size());
  for (const auto& [name, row] : saving_)
    changes.push_back({table_ + name, row_key(table_, {raw(row.position)}) + row.bytes});
  // LevelDB takes them faster in order.
  std::ranges::sort(changes.begin() + before, changes.end(), {}, &RowChange::key);
}

// The limits are higher while a load is under way, because its reader may need the other cached rows too.
void NamedRows::trim(std::size_t) {
  const std::size_t slack = loads_.empty() ? 1 : 4;
  if (cache_.size() < kMaxCachedNames * slack && filled_bytes_ < kMaxFilledBytes * slack) return;
  cache_.clear();
  filled_bytes_ = 0;
}

}  // namespace halfmq::storage
