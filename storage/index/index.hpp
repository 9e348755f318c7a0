#pragma once

#include <boost/endian/buffers.hpp>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace halfmq::storage {

// The index cannot be trusted. Nothing is lost: it is cleared and rebuilt from the log.
class IndexDamaged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct RowChange {
  std::string key;
  std::optional<std::string> value;  // None deletes the row.
};
using RowChanges = std::vector<RowChange>;

// Builds a key: the table's letter, then the numbers in big-endian, so that keys sort numerically.
[[nodiscard]] inline std::string row_key(char table, std::initializer_list<std::uint64_t> numbers = {}) {
  std::string key(1, table);
  for (const std::uint64_t number : numbers) {
    const boost::endian::big_uint64_buf_t encoded(number);
    key.append(encoded.data(), encoded.data() + sizeof encoded);
  }
  return key;
}

// A sorted key-value store that holds a checkpoint of the log. Its calls block; all but clear() are thread-safe.
class Index {
 public:
  virtual ~Index() = default;

  static constexpr std::size_t kAllRows = SIZE_MAX;

  // Visits the values of the first `limit` rows whose keys start with `prefix`, in key order. May throw IndexDamaged.
  virtual void scan(std::string_view prefix, std::size_t limit, const std::function<void(std::string_view)>& visit) = 0;

  // Far cheaper than a scan if there is no such row. May throw IndexDamaged.
  [[nodiscard]] virtual std::optional<std::string> get(std::string_view key) = 0;

  // The first `limit` keys from `from` on, within the same table. May throw IndexDamaged.
  [[nodiscard]] virtual std::vector<std::string> keys(std::string_view from, std::size_t limit) = 0;

  // Durable when it returns. A crash before that keeps all of the changes or none. May throw IndexDamaged.
  virtual void write(const RowChanges& changes) = 0;

  // Deletes every row, even if the index is damaged.
  virtual void clear() = 0;
};

struct RowQuery {
  std::string key;
  std::optional<std::size_t> by_prefix;  // If set, `key` is a prefix, and this is the most rows to return.
  // With a prefix: the key to start at. One more element then follows the rows: the key to go on at, or "" at the end.
  std::optional<std::string> from;
};

[[nodiscard]] inline std::vector<std::string> read_rows(Index& index, const RowQuery& query) {
  std::vector<std::string> rows;
  if (query.by_prefix && query.from) {
    auto keys = index.keys(*query.from, *query.by_prefix + 1);
    std::erase_if(keys, [&](const std::string& key) { return !key.starts_with(query.key); });
    if (keys.size() <= *query.by_prefix) keys.emplace_back();
    for (std::size_t row = 0; row + 1 < keys.size(); ++row) rows.push_back(index.get(keys[row]).value_or(""));
    rows.push_back(keys.back());
  } else if (query.by_prefix) {
    index.scan(query.key, *query.by_prefix, [&](std::string_view row) { rows.emplace_back(row); });
  } else if (auto row = index.get(query.key)) {
    rows.push_back(std::move(*row));
  }
  return rows;
}

}  // namespace halfmq::storage
