#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "halfmq/database.hpp"

namespace halfmq::client {

// Where a statement's text takes a value.
struct Placeholder {
  std::size_t offset = 0;
  std::string_view spelling;  // Such as "?", "$2" or ":name".
  std::size_t index = 0;      // Which value it takes.
};

// Finds the placeholders by the dialect's rules for quotes, comments and operators. Without a dialect, it knows only
// what all of them share. Throws SqlError unless the placeholders take exactly `values` values.
[[nodiscard]] std::vector<Placeholder> find_placeholders(std::optional<Dialect> dialect, std::string_view text,
                                                         std::size_t values);

// The text with `replacement(placeholder)` in place of each.
template <class Replacement>
[[nodiscard]] std::string replaced(std::string_view text, const std::vector<Placeholder>& placeholders,
                                   const Replacement& replacement) {
  std::string result;
  std::size_t copied = 0;
  for (const Placeholder& placeholder : placeholders) {
    result.append(text.substr(copied, placeholder.offset - copied)).append(replacement(placeholder));
    copied = placeholder.offset + placeholder.spelling.size();
  }
  return result.append(text.substr(copied));
}

}  // namespace halfmq::client
