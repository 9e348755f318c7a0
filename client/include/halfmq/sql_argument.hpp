// The values that a statement takes.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace halfmq {

// A binary value, as opposed to text.
struct Bytes {
  std::string data;
};
using SqlValue = std::variant<std::int64_t, std::string, Bytes>;

// What SqlConnection::query takes: a whole number, text, a character or Bytes. nullptr and an empty optional are NULL.
class SqlArgument {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  template <class Value>
    requires(!std::same_as<Value, long>)
  SqlArgument(Value value) : value_(convert(std::move(value))) {}

  // C++ cannot tell the macro NULL from 0L, so neither compiles. Any other long uses this overload.
  template <class = void>
  SqlArgument(long long number) : value_(std::int64_t{number}) {}
  // NOLINTEND(google-explicit-constructor)
  struct WriteNullptrOrPlainZero;
  SqlArgument(WriteNullptrOrPlainZero*) = delete;

  [[nodiscard]] std::optional<SqlValue> take() { return std::move(value_); }

 private:
  template <class Value>
  static std::optional<SqlValue> convert(Value value) {
    if constexpr (std::same_as<Value, std::nullptr_t> || std::same_as<Value, std::nullopt_t>) {
      return std::nullopt;
    } else if constexpr (std::same_as<Value, char>) {
      return std::string(1, value);
    } else if constexpr (requires { value.has_value(); }) {
      return value ? convert(std::move(*value)) : std::nullopt;
    } else if constexpr (std::is_pointer_v<Value>) {
      return value != nullptr ? convert(std::string(value)) : std::nullopt;
    } else {
      return SqlValue(std::move(value));
    }
  }

  std::optional<SqlValue> value_;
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
