#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>

namespace halfmq::broker {

// A hash map for millions of entries. It is sharded because rehashing one large table would stall the event loop.
template <class Key, class Value>
class ShardedMap {
 public:
  [[nodiscard]] Value* find(const Key& key) { return find_in(shards_[shard_of(key)], key); }
  [[nodiscard]] const Value* find(const Key& key) const { return find_in(shards_[shard_of(key)], key); }
  [[nodiscard]] Value& at(const Key& key) { return shards_[shard_of(key)].at(key); }
  [[nodiscard]] const Value& at(const Key& key) const { return shards_[shard_of(key)].at(key); }
  Value& operator[](const Key& key) { return shards_[shard_of(key)][key]; }
  // False if there was no such entry.
  bool erase(const Key& key) { return shards_[shard_of(key)].erase(key) > 0; }

 private:
  static constexpr std::size_t kShards = 61;  // A prime, since the hash of a number is that number.

  static std::size_t shard_of(const Key& key) { return boost::hash<Key>()(key) % kShards; }
  template <class Shard>
  static auto* find_in(Shard& shard, const Key& key) {
    const auto found = shard.find(key);
    return found == shard.end() ? nullptr : &found->second;
  }

  std::array<boost::unordered_flat_map<Key, Value>, kShards> shards_;
};

}  // namespace halfmq::broker
