#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

namespace halfmq {

enum class LogLevel : std::uint8_t {
  info,     // The client has connected, or has been closed.
  warning,  // Trouble that the client works around, such as a lost connection or a failed handler, and its end.
  error,    // Trouble that needs a person: the client is refused, or a handler hangs.
};

[[nodiscard]] std::string_view to_string(LogLevel level);

// Where a client reports what no call returns. The client's threads may call it concurrently.
class Logger {
 public:
  // Writes warnings and errors to standard error.
  Logger();

  // NOLINTBEGIN(google-explicit-constructor)
  Logger(std::nullptr_t) {}

  // `write(line)` gets the warnings and errors.
  template <class Write>
    requires(!std::same_as<Write, Logger> && std::invocable<Write&, std::string_view>)
  Logger(Write write) {
    if (std::function<void(std::string_view)> plain = std::move(write)) {
      write_ = [plain = std::move(plain)](LogLevel level, std::string_view line) {
        if (level >= LogLevel::warning) plain(line);
      };
    }
  }

  // `write(level, line)` gets every line.
  template <class Write>
    requires(!std::invocable<Write&, std::string_view> && std::invocable<Write&, LogLevel, std::string_view>)
  Logger(Write write) : write_(std::move(write)) {}
  // NOLINTEND(google-explicit-constructor)

  explicit operator bool() const { return write_ != nullptr; }
  void operator()(std::string_view line) const { (*this)(LogLevel::warning, line); }
  void operator()(LogLevel level, std::string_view line) const {
    if (write_) write_(level, line);
  }

 private:
  std::function<void(LogLevel, std::string_view)> write_;
};

}  // namespace halfmq
