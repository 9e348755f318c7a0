#include "proto/text.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <charconv>

namespace halfmq::wire {
namespace {

namespace utf = boost::locale::utf;

// Removes the first character from `bytes`. What it returns is no valid code point if the UTF-8 is bad.
utf::code_point take_character(std::string_view& bytes) {
  const auto* next = bytes.begin();
  const auto character = utf::utf_traits<char>::decode(next, bytes.end());
  bytes = {next, bytes.end()};
  return character;
}

bool is_control(utf::code_point character) { return character < 0x20 || (character >= 0x7f && character < 0xa0); }

constexpr std::size_t kInstanceDigits = 16;

std::string hex(std::uint64_t value, std::size_t digits) {
  std::array<char, kInstanceDigits> buffer{};
  const std::string text(buffer.begin(), std::to_chars(buffer.begin(), buffer.end(), value, 16).ptr);
  return std::string(digits - text.size(), '0') + text;
}

template <class Number>
bool parse_number(std::string_view text, Number& number, int base) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc{} && end == text.end();
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    if (!utf::is_valid_codepoint(take_character(bytes))) return false;
  }
  return true;
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    auto rest = bytes;
    const auto character = take_character(rest);
    if (utf::is_valid_codepoint(character) && !is_control(character)) {
      text += bytes.substr(0, bytes.size() - rest.size());
      bytes = rest;
    } else {
      text += "\\x" + hex(static_cast<unsigned char>(bytes.front()), 2);
      bytes.remove_prefix(1);
    }
  }
  return text;
}

std::string utf8_or_printable(std::string_view bytes) { return is_utf8(bytes) ? std::string(bytes) : printable(bytes); }

std::string in_quotes(std::string_view bytes) {
  constexpr std::size_t kShown = 200;
  return "'" + printable(bytes.substr(0, kShown)) + (bytes.size() > kShown ? "...'" : "'");
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  // EVP_DecodeBlock counts the padding as zero bytes.
  bytes.resize(static_cast<std::size_t>(std::max<std::ptrdiff_t>(0, size - std::ranges::count(text, '='))));
  return bytes;
}

std::string format_id(std::uint64_t instance, std::uint64_t sequence) {
  return hex(instance, kInstanceDigits) + "-" + std::to_string(sequence);
}

std::optional<ParsedId> parse_id(std::string_view text) {
  ParsedId id;
  const auto dot = text.find('.');
  if (dot != std::string_view::npos && !parse_number(text.substr(dot + 1), id.index.emplace(), 10)) return std::nullopt;
  text = text.substr(0, dot);
  const bool valid = text.find('-') == kInstanceDigits &&
                     parse_number(text.substr(0, kInstanceDigits), id.instance, 16) &&
                     parse_number(text.substr(kInstanceDigits + 1), id.sequence, 10);
  return valid ? std::optional(id) : std::nullopt;
}

}  // namespace halfmq::wire
