// Expected failures are returned, not thrown. value() is there for callers who would rather have an exception.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "halfmq/message.hpp"

namespace halfmq {

// Every code but the first is a refusal: the call had no effect, and never will.
enum class ErrorCode : std::uint8_t {
  outcome_unknown,  // The request was sent and no answer came in time. It may have taken effect, or may yet.
  unavailable,      // The broker, or the database, could not be reached in time.
  queue_full,       // Too many calls are pending. Try again when some have finished.
  closed,           // The client has been closed.
  timed_out,        // No message arrived in time, or a transaction or close() has run out of time.
  invalid,          // The request can never succeed as it is.
  too_large,        // The request exceeds a stated limit.
  not_found,
  conflict,       // The request contradicts an earlier verdict or what exists, or a transaction kept deadlocking.
  forgotten,      // The broker has no record of that transaction's producer. This does not mean "rolled back".
  lease_lost,     // The message has been taken back, and is or will be delivered again.
  fenced,         // A newer producer has claimed this one's transactional id. It can store nothing more.
  database,       // The application's database failed, and its transaction has been rolled back.
  rolled_back,    // The workflow has been, or is being, rolled back.
  forbidden,      // The password is wrong, the user lacks a right, or the broker's certificate is not trusted.
  not_committed,  // The message to cancel is in a transaction that the broker has not committed yet. Try again.
};

[[nodiscard]] std::string_view to_string(ErrorCode code);

struct Error {
  ErrorCode code = ErrorCode::invalid;
  std::string message{};
  // Set if a producer's call has an unknown outcome. Pass it to Producer::outcome().
  std::optional<TransactionId> transaction{};

  [[nodiscard]] bool refused() const { return code != ErrorCode::outcome_unknown; }
};

class Exception : public std::runtime_error {
 public:
  explicit Exception(Error error) : std::runtime_error(error.message), error_(std::move(error)) {}
  [[nodiscard]] const Error& error() const { return error_; }

 private:
  Error error_;
};

// A value or an error. Reaching for the value when there is none throws Exception.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::move(value)) {}      // NOLINT(google-explicit-constructor)
  Result(Error error) : state_(std::move(error)) {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] bool ok() const { return state_.index() == 0; }
  explicit operator bool() const { return ok(); }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }

  T& value() & { return ok() ? std::get<0>(state_) : throw Exception(error()); }
  [[nodiscard]] const T& value() const& { return ok() ? std::get<0>(state_) : throw Exception(error()); }
  T value() && { return std::move(value()); }

  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  std::variant<T, Error> state_;
};

// Success or an error.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::move(error)) {}  // NOLINT(google-explicit-constructor)
  template <class T>
  explicit Status(const Result<T>& result) : Status(result ? Status() : Status(result.error())) {}

  [[nodiscard]] bool ok() const { return error_.index() == 0; }
  explicit operator bool() const { return ok(); }
  [[nodiscard]] const Error& error() const { return std::get<1>(error_); }

  // Throws Exception if there is an error.
  void value() const {
    if (!ok()) throw Exception(error());
  }

 private:
  std::variant<std::monostate, Error> error_;
};

}  // namespace halfmq
