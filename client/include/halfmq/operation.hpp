#pragma once

#include <coroutine>
#include <optional>
#include <type_traits>
#include <utility>

#include "halfmq/callback.hpp"
#include "halfmq/result.hpp"

namespace halfmq {

namespace detail {

// Gives a function object a type that names the token's. Argument-dependent lookup then finds Asio's functions, which
// this header does not include.
template <class Token, class Function>
struct Beside : Function {};
template <class Token, class Function>
Beside<std::remove_cvref_t<Token>, Function> beside(Function function) {
  return {std::move(function)};
}

// GCC 12 destroys a braced temporary twice if it is inside a co_await expression. With that compiler, the calls that
// return an Operation therefore take only variables, so that such code does not compile.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
template <class T>
struct MustBeAVariableInGcc12 : T {
  MustBeAVariableInGcc12(const T& variable) : T(variable) {}
  MustBeAVariableInGcc12(T&&) = delete;
};
template <class T>
using Given = MustBeAVariableInGcc12<T>;
#else
template <class T>
using Given = T;
#endif

template <class T>
inline const T kDefault{};

}  // namespace detail

// A call for the application's event loop to await. It starts when it is awaited, once, and gives a T: a Result or a
// Status. The object that made it must live until then, and the client must be closed before the loop is destroyed.
template <class T>
class [[nodiscard]] Operation {
 public:
  // `start` follows the rules of Producer::send_async().
  explicit Operation(std::function<Status(Callback<T>)> start) : start_(std::move(start)) {}

  // For Asio: `co_await producer.send_async(message)(asio::use_awaitable)`. It takes any of Asio's own completion
  // tokens, and completes on the token's executor.
  template <class Token>
  auto operator()(Token&& token) && {
    const auto initiate = []<class Handler>(Handler given, Operation operation) {
      auto handler = detail::beside<Token>(std::move(given));
      auto work = make_work_guard<Handler>(handler);
      operation.start([handler = std::move(handler), work = std::move(work)](T result) mutable {
        const auto executor = work.get_executor();
        auto finish = [handler = std::move(handler), work = std::move(work), result = std::move(result)]() mutable {
          std::move(handler)(std::move(result));
        };
        post(executor, detail::beside<Token>(std::move(finish)));
      });
    };
    return async_initiate<Token, void(T)>(initiate, token, std::move(*this));
  }

  // For any other coroutine: `co_await producer.send_async(message).via(schedule)`. A thread of the client, or this
  // one, calls `schedule(handle)`, which must queue the std::coroutine_handle<> for the application's loop to resume.
  template <std::invocable<std::coroutine_handle<>> Schedule>
  auto via(Schedule schedule) && {
    struct Awaiter {
      [[nodiscard]] bool await_ready() const { return false; }
      void await_suspend(std::coroutine_handle<> handle) {
        operation.start([this, handle, resume = std::move(schedule)](T done) mutable {
          result.emplace(std::move(done));
          resume(handle);
        });
      }
      T await_resume() { return std::move(result).value(); }  // NOLINT(bugprone-unchecked-optional-access)

      Operation operation;
      Schedule schedule;
      std::optional<T> result;
    };
    return Awaiter{std::move(*this), std::move(schedule), std::nullopt};
  }

 private:
  // The function moves to the stack, since `done` may have this object destroyed before the function has returned.
  void start(const Callback<T>& done) {
    if (const Status started = std::exchange(start_, nullptr)(done); !started) done(started.error());
  }

  std::function<Status(Callback<T>)> start_;
};

}  // namespace halfmq
