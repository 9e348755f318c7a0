#include "cli/listing/csv.hpp"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <array>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

namespace halfmq::listing {
namespace {

constexpr std::array kColumns{"id",   "topic",        "died_at",    "attempts", "blocks",      "error",   "tag",
                              "keys", "ordering_key", "properties", "body",     "body_base64", "withheld"};

std::string quoted_as_text(std::string_view text) {
  std::string cell = "\"";
  if (!text.empty() && text.find_first_not_of("0123456789.,:/%eE+- ") == std::string_view::npos) cell += '\'';
  // A spreadsheet that splits at semicolons or tabs ignores these quotes, so a cell may begin after any separator.
  bool may_begin = cell.size() == 1;
  for (const char letter : text) {
    if (may_begin && std::string_view("=+-@").find(letter) != std::string_view::npos) cell += '\'';
    may_begin = std::string_view(";\t\r\n").find(letter) != std::string_view::npos ||
                (may_begin && (letter == ' ' || letter == '"'));
    cell.append(letter == '"' ? 2 : 1, letter);
  }
  return cell + '"';
}

std::string cell_of(std::string_view column, const boost::json::value* value) {
  if (value == nullptr || value->is_null()) return "";
  if (value->is_string()) return quoted_as_text(value->get_string());
  if (value->is_structured()) return quoted_as_text(boost::json::serialize(*value));
  return column.ends_with("_at") ? quoted_as_text(format_time(value->as_int64())) : boost::json::serialize(*value);
}

}  // namespace

std::string csv_header() { return fmt::format("\xEF\xBB\xBF{}\r\n", fmt::join(kColumns, ",")); }

std::string csv_line(const boost::json::object& letter) {
  std::string line;
  for (const char* column : kColumns) line += cell_of(column, letter.if_contains(column)) + ',';
  line.pop_back();
  return line + "\r\n";
}

std::string format_time(std::int64_t unix_ms) {
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(unix_ms / 1000), unix_ms % 1000);
}

}  // namespace halfmq::listing
