// How the value of a function is kept in the request table.
#pragma once

#include <charconv>
#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

#include "halfmq/result.hpp"

namespace halfmq {

// The types that can be stored for a request id. Encode anything richer as a string.
template <class T>
concept StorableResult =
    std::is_void_v<T> || std::same_as<T, std::string> || (std::integral<T> && !std::same_as<T, bool>);

// Result<T>, or Status if T is void.
template <class T>
using ResultOf = std::conditional_t<std::is_void_v<T>, Status, Result<T>>;

// The result of a request that takes effect once.
template <class T = void>
struct Once {
  T returned;
  bool is_repeat = false;  // True if an earlier call did the work. `returned` is then that call's value.
};
template <>
struct Once<void> {
  bool is_repeat = false;
};

namespace detail {

// A request id's type is deduced, so that a braced argument selects the overload that takes a Request.
template <class T>
concept Text = std::convertible_to<const T&, std::string>;

template <class Function>
std::string call_and_encode(Function function) {
  using T = std::invoke_result_t<Function>;
  if constexpr (std::is_void_v<T>) {
    function();
    return {};
  } else if constexpr (std::integral<T>) {
    return std::to_string(function());
  } else {
    return function();
  }
}

template <StorableResult T>
Result<Once<T>> decode_result(const Result<Once<std::string>>& stored) {
  if (!stored) return stored.error();
  if constexpr (std::is_void_v<T>) {
    return Once<>{stored->is_repeat};
  } else if constexpr (std::integral<T>) {
    const std::string_view text = stored->returned;
    T number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc{} && end == text.data() + text.size()) return Once<T>{number, stored->is_repeat};
    return Error{ErrorCode::conflict, "the request id was used before, with a result of another type"};
  } else {
    return stored;
  }
}

template <class T>
ResultOf<T> value_alone(const Result<Once<T>>& once) {
  if (!once) return once.error();
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return once->returned;
  }
}

}  // namespace detail
}  // namespace halfmq
