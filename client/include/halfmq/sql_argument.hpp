// The values that a statement takes.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace halfmq {

// A binary value, as opposed to text.
struct Bytes {
  std::string data;
};
// What an adapter has to bind. SqlConnection::query turns every other value into one of these.
using SqlValue = std::variant<std::int64_t, std::string, Bytes>;

namespace detail {

template <class T>
concept SystemTime = std::same_as<typename T::clock, std::chrono::system_clock>;

// In two parts, so that no time point overflows on the way.
struct SqlTime {
  std::chrono::sys_seconds whole;
  std::chrono::microseconds fraction;
};

}  // namespace detail

// What SqlConnection::query takes: an integer, a bool, a floating-point number, text, a character, Bytes, a time point
// of the system clock, or an optional of one of those. nullptr and an empty optional are NULL.
class SqlArgument {
 public:
  using Content = std::variant<std::nullptr_t, SqlValue, std::uint64_t, double, detail::SqlTime>;

  // NOLINTBEGIN(google-explicit-constructor)
  template <class Value>
    requires(!std::same_as<Value, long>)
  SqlArgument(Value value) : content_(convert(std::move(value))) {}

  // C++ cannot tell the macro NULL from 0L, so neither compiles. Any other long uses this overload.
  template <class = void>
  SqlArgument(long long number) : content_(SqlValue(std::int64_t{number})) {}
  // NOLINTEND(google-explicit-constructor)
  struct WriteNullptrOrPlainZero;
  SqlArgument(WriteNullptrOrPlainZero*) = delete;

  [[nodiscard]] Content& content() { return content_; }

 private:
  template <class Value>
  static Content convert(Value value) {
    if constexpr (std::same_as<Value, std::nullptr_t> || std::same_as<Value, std::nullopt_t>) {
      return nullptr;
    } else if constexpr (std::same_as<Value, char>) {
      return SqlValue(std::string(1, value));
    } else if constexpr (requires { value.has_value(); }) {
      return value.has_value() ? convert(std::move(*value)) : nullptr;
    } else if constexpr (std::is_pointer_v<Value>) {
      return value != nullptr ? convert_plain(value) : nullptr;
    } else {
      return convert_plain(std::move(value));
    }
  }

  template <class Value>
  static Content convert_plain(Value value) {
    if constexpr (std::unsigned_integral<Value> && sizeof(Value) == sizeof(std::uint64_t)) {
      return std::in_range<std::int64_t>(value) ? Content(SqlValue(static_cast<std::int64_t>(value)))
                                                : Content(std::uint64_t{value});
    } else if constexpr (std::floating_point<Value>) {
      return static_cast<double>(value);
    } else if constexpr (detail::SystemTime<Value>) {
      const auto whole = std::chrono::floor<std::chrono::seconds>(value);
      return detail::SqlTime{whole, std::chrono::floor<std::chrono::microseconds>(value - whole)};
    } else if constexpr (std::integral<Value> && sizeof(Value) <= sizeof(std::int64_t)) {
      return SqlValue(std::in_place_type<std::int64_t>, value);
    } else if constexpr (std::constructible_from<SqlValue, Value>) {
      return SqlValue(std::move(value));
    } else {
      static_assert(std::constructible_from<std::string, Value>,
                    "query() takes numbers, text, Bytes, system_clock time points, nullptr, and optionals of those");
      if constexpr (std::constructible_from<std::string, Value>) return SqlValue(std::string(value));
      return nullptr;
    }
  }

  Content content_;
};

namespace detail {

template <std::size_t>
using ArgumentAt = SqlArgument;

// Gives a connection one query(text, value...) overload for each count of values. A variadic template would deduce NULL
// as a number.
template <class Connection, class Places>
struct Query;
template <class Connection, std::size_t... place>
struct Query<Connection, std::index_sequence<place...>> {
  auto query(std::string text, ArgumentAt<place>... values) {
    return static_cast<Connection*>(this)->query_with(std::move(text), {std::move(values)...});
  }
};

template <class Connection, class Counts = std::make_index_sequence<65>>
struct Queries;
template <class Connection, std::size_t... count>
struct Queries<Connection, std::index_sequence<count...>> : Query<Connection, std::make_index_sequence<count>>... {
  using Query<Connection, std::make_index_sequence<count>>::query...;
};

}  // namespace detail

}  // namespace halfmq
