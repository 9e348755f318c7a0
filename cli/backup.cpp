#include <fmt/format.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "backup/take.hpp"
#include "cli/output.hpp"
#include "client/connection/channel.hpp"
#include "proto/text.hpp"
#include "storage/fs/posix_directory.hpp"

namespace halfmq::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::string size_of(std::uint64_t bytes) {
  return bytes < 1'000'000 ? fmt::format("{} bytes", bytes)
                           : fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6);
}

// A terminal gets one line that changes. A log gets a line every few seconds.
class ProgressLine {
 public:
  void show(std::uint64_t done, std::uint64_t total) {
    if (Clock::now() < next_ && done < total) return;
    next_ = Clock::now() + (is_terminal_ ? 200ms : 5s);
    fmt::print(stderr, "copied {} of {} ({}%){}", size_of(done), size_of(total), 100 * done / total,
               is_terminal_ && done < total ? "    \r" : "\n");
  }

 private:
  bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
  Clock::time_point next_;
};

wire::BackupPart ask_for_part(client::Channel& channel, const wire::BackupRequest& asked) {
  wire::Request request;
  *request.mutable_back_up() = asked;
  // A cluster mends damage within moments.
  for (const auto deadline = Clock::now() + 3s;; std::this_thread::sleep_for(200ms)) {
    wire::Response response = channel.call(request, {.kind = client::CallKind::query}).value();
    if (response.backup_part().damage().empty() || Clock::now() > deadline)
      return std::move(*response.mutable_backup_part());
  }
}

void lock(storage::PosixDirectory& directory) {
  if (!directory.try_lock()) throw std::runtime_error("another process is using the directory");
}

void print_backup(const Globals& globals, const std::string& path, const backup::Manifest& manifest,
                  std::optional<std::uint64_t> added_bytes) {
  const std::uint64_t bytes = manifest.end() - manifest.start();
  const json::value taken_at = to_json(Timestamp(std::chrono::milliseconds(manifest.taken_at())));
  if (globals.json) {
    json::object result{{"directory", wire::utf8_or_printable(path)},
                        {"taken_at", taken_at},
                        {"position", manifest.end()},
                        {"bytes", bytes}};
    if (added_bytes) result["added_bytes"] = *added_bytes;
    return print_json(result);
  }
  print(fmt::format("{} holds a backup of {}, from {}; {}.\n", wire::printable(path), size_of(bytes),
                    taken_at.as_string().c_str(), added_bytes ? size_of(*added_bytes) + " are new" : "it is intact"));
}

}  // namespace

void back_up(const Globals& globals, const std::string& path) {
  client::Channel channel(globals.connection, {});
  channel.open().value();
  wire::BackupRequest nothing;
  nothing.set_position(UINT64_MAX);
  std::ignore = ask_for_part(channel, nothing);  // A caller without the right should be left with no directory.

  storage::PosixDirectory directory(path);
  lock(directory);
  ProgressLine line;
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  const backup::Taken taken = backup::take_backup(
      directory, {std::bind_front(ask_for_part, std::ref(channel)), std::bind_front(&ProgressLine::show, &line),
                  std::random_device()(), now.time_since_epoch().count()});
  wire::Request done;
  done.mutable_note_backup();
  std::ignore = channel.call(done, {});  // The backup is good even if the broker does not hear of it.
  print_backup(globals, path, taken.manifest, taken.added_bytes);
}

void verify_backup(const Globals& globals, const std::string& path) {
  storage::PosixDirectory directory(path, storage::Access::read_only);
  lock(directory);
  print_backup(globals, path, backup::read_backup(directory), std::nullopt);
}

}  // namespace halfmq::cli
