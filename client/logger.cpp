#include "halfmq/logger.hpp"

#include <array>
#include <cstdio>
#include <string>

namespace halfmq {

std::string_view to_string(LogLevel level) {
  constexpr std::array kNames{"info", "warning", "error"};
  return kNames.at(static_cast<std::size_t>(level));
}

Logger::Logger()
    : write_([](LogLevel level, std::string_view line) {
        if (level < LogLevel::warning) return;
        // One call, so that the lines of several threads do not mix.
        std::fputs(std::string("halfmq: ").append(to_string(level)).append(": ").append(line).append("\n").c_str(),
                   stderr);
      }) {}

}  // namespace halfmq
