// The command-line conventions that all of HalfMQ's programs share.
#pragma once

#include <CLI/CLI.hpp>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

namespace halfmq::flags {

// An option such as "--timeout 1.5s", of at least `least`. The unit is required: ms, s, m, h or d.
CLI::Option* add_duration(CLI::App& app, const std::string& name, std::chrono::milliseconds& value,
                          const std::string& description,
                          std::chrono::milliseconds least = std::chrono::milliseconds(1));

// An option such as --levels "1s 5s 1m". Commas can stand in for the spaces.
CLI::Option* add_durations(CLI::App& app, const std::string& name, std::vector<std::chrono::milliseconds>& values,
                           const std::string& description);

using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

// An option such as "--at 2030-01-31T09:00:00Z". The zone is required.
CLI::Option* add_time(CLI::App& app, const std::string& name, std::optional<Timestamp>& value,
                      const std::string& description);

// Like add_time(), but also takes a duration back from now, "oldest" for the epoch, or "newest" for the end of time.
CLI::Option* add_past(CLI::App& app, const std::string& name, std::optional<Timestamp>& value,
                      const std::string& description);

// An option such as "--max-size 1.5GB". The unit is required: B, or KB to TB, or KiB to TiB.
CLI::Option* add_size(CLI::App& app, const std::string& name, std::uint64_t& bytes, const std::string& description);

// An option that takes a decimal number from 1 up.
CLI::Option* add_count(CLI::App& app, const std::string& name, std::uint32_t& value, const std::string& description);

// An option that takes one of a few words.
template <class Target, class Value>
CLI::Option* add_choice(CLI::App& app, const std::string& name, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& description) {
  const auto choose = [&target, choices](const std::string& word) { target = choices.at(word); };
  return app.add_option_function<std::string>(name, choose, description)
      ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

// Returns "; did you mean 'x'?" if one of `known` is close to `word`, and otherwise an empty string.
[[nodiscard]] std::string suggest(std::string_view word, const std::vector<std::string>& known);

// Makes it an error to give none of the subcommands of `app`. The error lists them.
void require_command(CLI::App& app);

// Formats a duration as it would be typed: "6s", "250ms".
[[nodiscard]] std::string format_duration(std::chrono::milliseconds duration);

// Makes the option --some-name also be read from HALFMQ_SOME_NAME.
CLI::Option* from_environment(CLI::Option* option);

// An exception that ends the program with the given exit status.
class Failure : public std::runtime_error {
 public:
  Failure(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

// A mistake in the command: running it again unchanged cannot succeed.
class BadUsage : public Failure {
 public:
  explicit BadUsage(const std::string& message) : Failure(2, message) {}
};

// The body of main(): `define` adds the options and the callbacks that do the work.
// An error is one line on standard error. The status is 2 for bad usage and 1 for any exception but a Failure.
[[nodiscard]] int run(const char* name, const char* description, int argc, char** argv,
                      const std::function<void(CLI::App&)>& define);

}  // namespace halfmq::flags
