#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace halfmq {

// A std::function that also takes a function that can only be moved. Its copies share such a function.
template <class... Arguments>
class Callback : public std::function<void(Arguments...)> {
 public:
  using Function = std::function<void(Arguments...)>;

  // NOLINTBEGIN(google-explicit-constructor)
  Callback(std::nullptr_t = nullptr) {}
  template <std::invocable<Arguments...> Given>
    requires(!std::same_as<Given, Callback>)
  Callback(Given given) : Function(copyable(std::move(given))) {}
  // NOLINTEND(google-explicit-constructor)

  // A std::function that is made from a Callback would wrap it, and so not be empty even if the Callback is.
  [[nodiscard]] Function&& plain() && { return std::move(*this); }

 private:
  // Asking whether it can be copied would not do: a lambda that holds a vector of unique pointers says that it can.
  // A std::function is passed on as it is, since it may be empty.
  template <class Given>
  static Function copyable(Given given) {
    if constexpr (requires { given.target_type(); } ||
                  (std::is_trivially_copyable_v<Given> && std::copy_constructible<Given>)) {
      return given;
    } else {
      return [shared = std::make_shared<Given>(std::move(given))](Arguments&&... arguments) {
        std::invoke(*shared, std::move(arguments)...);
      };
    }
  }
};

}  // namespace halfmq
