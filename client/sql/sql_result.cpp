#include "halfmq/sql_result.hpp"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <cmath>
#include <ctime>

namespace halfmq {
namespace {

// A DECIMAL, such as a SUM, is a whole number if its fraction is all zeros.
template <class Integer>
Integer read_integer(std::string_view text, Integer least, Integer most) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const std::string_view rest(end, text.end());
  const bool is_whole = rest.empty() || (rest.front() == '.' && rest.find_first_not_of('0', 1) == std::string::npos);
  if (error != std::errc{} || !is_whole || value < least || value > most)
    throw SqlError(" is not a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  return value;
}

}  // namespace

namespace detail {

std::int64_t read_signed(const std::string& text, std::int64_t least, std::int64_t most) {
  return read_integer(text, least, most);
}

std::uint64_t read_unsigned(const std::string& text, std::uint64_t most) {
  return read_integer<std::uint64_t>(text, 0, most);
}

// PostgreSQL sends a letter, and MySQL sends a BIT as a byte.
bool read_bool(const std::string& text) {
  if (text == "1" || text == "t" || text == "\1") return true;
  if (text == "0" || text == "f" || text == std::string(1, '\0')) return false;
  throw SqlError(" is neither true nor false");
}

double read_double(const std::string& text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) throw SqlError(" is not a number");
  return value;
}

SqlTime read_time(const std::string& text, std::chrono::duration<double> reach) {
  using namespace std::chrono;
  tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%d", &parts);
  if (rest != nullptr && (*rest == ' ' || *rest == 'T')) rest = ::strptime(rest + 1, "%H:%M:%S", &parts);
  double fraction = 0;
  if (rest != nullptr && *rest == '.') rest = std::from_chars(rest, text.c_str() + text.size(), fraction).ptr;
  if (rest != nullptr && *rest != '\0') rest = ::strptime(rest, "%z", &parts);
  const year_month_day date = year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
  if (rest == nullptr || *rest != '\0' || !date.ok()) throw SqlError(" is not a time such as 2030-12-31 23:59:59");
  const sys_seconds whole =
      sys_days(date) + hours(parts.tm_hour) + minutes(parts.tm_min) + seconds(parts.tm_sec - parts.tm_gmtoff);
  if (abs(whole.time_since_epoch()) + seconds(1) > reach) throw SqlError(" is beyond the range of that time point");
  return {whole, round<microseconds>(duration<double>(fraction))};
}

}  // namespace detail

const std::optional<std::string>& SqlResult::cell(std::size_t row, std::size_t column) const {
  if (row >= rows.size() || column >= rows[row].size())
    throw SqlError(rows.empty() ? "the result has no such cell, since it has no rows" : "the result has no such cell");
  return rows[row][column];
}

std::string SqlResult::describe(std::size_t column) const {
  return column < columns.size() ? "the cell in column '" + columns[column] + "'" : "the cell";
}

const std::string& SqlResult::text(std::size_t row, std::size_t column) const {
  const auto& found = cell(row, column);
  if (!found) throw SqlError(describe(column) + " is NULL");
  return *found;
}

std::int64_t SqlResult::number(std::size_t row, std::size_t column) const { return get<std::int64_t>(row, column); }

std::size_t SqlResult::place_of(std::string_view column) const {
  const auto matches = [&](const std::string& name) { return boost::iequals(name, column, std::locale::classic()); };
  if (const auto count = std::ranges::count_if(columns, matches); count != 1) {
    throw SqlError("the result has " + std::to_string(count) + " columns named '" + std::string(column) +
                   "'; its columns are: " + boost::join(columns, ", "));
  }
  return static_cast<std::size_t>(std::ranges::find_if(columns, matches) - columns.begin());
}

}  // namespace halfmq
