// What a statement returns, or throws.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "halfmq/sql_argument.hpp"

namespace halfmq {

class SqlError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  SqlError(const std::string& message, std::string sqlstate, int code = 0)
      : std::runtime_error(message), sqlstate_(std::move(sqlstate)), code_(code) {}

  // Five characters, or none if the error is not the database's. A violated constraint begins with "23" everywhere.
  [[nodiscard]] const std::string& sqlstate() const { return sqlstate_; }
  // MySQL's error number, or SQLite's extended result code. PostgreSQL has none.
  [[nodiscard]] int code() const { return code_; }

 private:
  std::string sqlstate_;
  int code_ = 0;
};

namespace detail {

// These read a cell's text, and throw SqlError if it is not of that type or range.
[[nodiscard]] std::int64_t read_signed(const std::string& text, std::int64_t least, std::int64_t most);
[[nodiscard]] std::uint64_t read_unsigned(const std::string& text, std::uint64_t most);
[[nodiscard]] bool read_bool(const std::string& text);
[[nodiscard]] double read_double(const std::string& text);
// `reach` is how far from 1970 the caller's type goes.
[[nodiscard]] SqlTime read_time(const std::string& text, std::chrono::duration<double> reach);

template <class T>
T read_cell(const std::string& text) {
  if constexpr (std::same_as<T, bool>) {
    return read_bool(text);
  } else if constexpr (std::signed_integral<T>) {
    return static_cast<T>(read_signed(text, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  } else if constexpr (std::unsigned_integral<T>) {
    return static_cast<T>(read_unsigned(text, std::numeric_limits<T>::max()));
  } else if constexpr (std::floating_point<T>) {
    return static_cast<T>(read_double(text));
  } else if constexpr (SystemTime<T>) {
    using Unit = typename T::duration;
    const SqlTime time = read_time(text, Unit::max());
    return std::chrono::floor<Unit>(time.whole + time.fraction);
  } else {
    static_assert(std::same_as<T, std::string> || std::same_as<T, Bytes>,
                  "get() gives numbers, std::string, Bytes, system_clock time points, and optionals of those");
    return T{text};
  }
}

}  // namespace detail

struct SqlResult {
  std::vector<std::vector<std::optional<std::string>>> rows{};  // Numbers in decimal, bytes as they are.
  std::uint64_t changed = 0;                                    // The rows that it affected, as the driver counts them.
  std::vector<std::string> columns{};                           // Their names, in order.

  // One cell, as any type that query() takes. Throws SqlError if there is no such cell, if its value does not fit the
  // type, or if it is NULL and the type is not an optional. A time without a zone counts as UTC.
  template <class T>
  [[nodiscard]] T get(std::size_t row = 0, std::size_t column = 0) const {
    if constexpr (requires(T value) { value.has_value(); }) {
      return cell(row, column) ? T(get<typename T::value_type>(row, column)) : std::nullopt;
    } else {
      const std::string& found = text(row, column);
      try {
        return detail::read_cell<T>(found);
      } catch (const SqlError& error) {
        throw SqlError(describe(column) + error.what());
      }
    }
  }
  template <class T>
  [[nodiscard]] T get(std::size_t row, std::string_view column) const {
    return get<T>(row, place_of(column));
  }
  // From the first row.
  template <class T>
  [[nodiscard]] T get(std::string_view column) const {
    return get<T>(0, column);
  }

  // Like get<std::string>() and get<std::int64_t>().
  [[nodiscard]] const std::string& text(std::size_t row = 0, std::size_t column = 0) const;
  [[nodiscard]] std::int64_t number(std::size_t row = 0, std::size_t column = 0) const;

  // The place of the column with that name, in either case. Throws SqlError unless there is exactly one.
  [[nodiscard]] std::size_t place_of(std::string_view column) const;

 private:
  [[nodiscard]] const std::optional<std::string>& cell(std::size_t row, std::size_t column) const;
  [[nodiscard]] std::string describe(std::size_t column) const;
};

}  // namespace halfmq
