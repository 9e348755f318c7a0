// SQL92 message selectors, in RocketMQ's dialect. docs/filters.md gives the grammar and its meaning.
#pragma once

#include <boost/container/flat_map.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "proto/vocabulary.pb.h"

namespace halfmq::broker {

inline constexpr std::size_t kMaxSelectorBytes = 4096;
inline constexpr int kMaxSelectorDepth = 32;

// What a selector can name in one message: its properties, TAGS, KEYS, UNIQ_KEY and __SHARDINGKEY.
using Selectable = boost::container::flat_map<std::string, std::string, std::less<>>;
[[nodiscard]] Selectable selectable_in(const wire::Content& content);

// A node of a parsed selector. The other operators of the language are expressed with these.
struct Selector {
  enum class Kind : std::uint8_t {
    literal,
    property,  // `value` is its name.
    all,
    any,
    negation,
    minus,
    equal,
    less,
    at_most,
    greater,
    at_least,
    in,
    contains,
    starts_with,
    ends_with,
  };

  Kind kind = Kind::literal;
  std::variant<std::monostate, bool, std::int64_t, double, std::string> value;  // std::monostate is NULL.
  std::vector<Selector> operands;
};

// Throws a Refusal that says what is wrong, and where.
[[nodiscard]] Selector parse_selector(std::string_view text);

[[nodiscard]] bool selects(const Selector& selector, const Selectable& message);

}  // namespace halfmq::broker
