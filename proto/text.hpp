// How ids and users' bytes are written for people.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace halfmq::wire {

[[nodiscard]] bool is_utf8(std::string_view bytes);

// Makes any bytes safe for one line of a log or a terminal: control characters and bad UTF-8 become \xNN.
[[nodiscard]] std::string printable(std::string_view bytes);

// Returns the bytes unchanged if they are valid UTF-8, and otherwise printable().
[[nodiscard]] std::string utf8_or_printable(std::string_view bytes);

// printable(), in quotes, and shortened if it is much longer than a name.
[[nodiscard]] std::string in_quotes(std::string_view bytes);

[[nodiscard]] std::string to_base64(std::string_view bytes);
// Empty if `text` is not Base64.
[[nodiscard]] std::string from_base64(std::string_view text);

// Sixteen hex digits, a dash and the sequence in decimal.
[[nodiscard]] std::string format_id(std::uint64_t instance, std::uint64_t sequence);

struct ParsedId {
  std::uint64_t instance = 0;
  std::uint64_t sequence = 0;
  std::optional<std::uint32_t> index;  // A message's id adds a dot and this.
};
[[nodiscard]] std::optional<ParsedId> parse_id(std::string_view text);

}  // namespace halfmq::wire
