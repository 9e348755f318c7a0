#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace halfmq::harness {

// Polls until `condition` holds. False if the time runs out first.
[[nodiscard]] bool wait_until(const std::function<bool()>& condition,
                              std::chrono::milliseconds limit = std::chrono::seconds(60));

[[nodiscard]] std::string read_file(const std::filesystem::path& path);

// The path of a program that was built or installed beside this one.
[[nodiscard]] std::string sibling_program(std::string_view name);

// A new directory, removed with all that it holds.
class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// A child process, with its output captured. It is killed when this is destroyed, or when the thread that made it ends.
class Process {
 public:
  struct Options {
    std::string input;
    std::vector<std::string> environment;  // NAME=VALUE. The child also inherits all variables except HALFMQ_*.
  };

  explicit Process(std::vector<std::string> command, Options options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  void signal(int number);

  // The exit status, or 128 plus the signal that ended it. Nothing while it runs.
  [[nodiscard]] std::optional<int> status();
  // Throws if it has not ended in time.
  int wait(std::chrono::milliseconds limit = std::chrono::minutes(1));

  // The process's resident size: the current one, and the peak.
  [[nodiscard]] double megabytes() const { return megabytes_in("VmRSS:"); }
  [[nodiscard]] double peak_megabytes() const { return megabytes_in("VmHWM:"); }

  // What it has written so far.
  [[nodiscard]] std::string output() const { return read_file(files_ / "output"); }
  [[nodiscard]] std::string errors() const { return read_file(files_ / "errors"); }

 private:
  [[nodiscard]] double megabytes_in(std::string_view field) const;

  TemporaryDirectory files_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace halfmq::harness
