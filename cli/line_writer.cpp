#include "cli/line_writer.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <system_error>

#include <fmt/ranges.h>
#include <algorithm>
#include "cli/output.hpp"

namespace halfmq::cli {

namespace {

int unread_in_pipe() {
  int bytes = 0;
  ::ioctl(STDOUT_FILENO, FIONREAD, &bytes);
  return bytes;
}

}  // namespace

LineWriter::LineWriter(std::function<bool()> is_interrupted) : is_interrupted_(std::move(is_interrupted)) {
  struct stat output{};
  is_pipe_ = ::fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
}

bool LineWriter::write(std::span<const std::string> lines, const std::function<void(std::size_t)>& taken) {
  if (!is_pipe_) print(fmt::to_string(fmt::join(lines, "")));
  for (std::size_t index = 0; index < lines.size(); ++index) {
    if (is_pipe_ && !pass_on(lines[index])) return false;
    taken(index);
  }
  return true;
}

bool LineWriter::reader_has_gone() const {
  pollfd output{.fd = STDOUT_FILENO};
  return is_pipe_ && ::poll(&output, 1, 0) > 0;
}

bool LineWriter::pass_on(std::string_view line) {
  if (is_interrupted_()) return false;
  // A pipe of one page is writable only when it is empty, so poll() can wait for that. A long line goes faster through
  // a larger one.
  constexpr int kRoomy = 1 << 20;
  if (line.size() > PIPE_BUF) ::fcntl(STDOUT_FILENO, F_SETPIPE_SZ, kRoomy);
  while (!line.empty()) {
    const auto written = ::write(STDOUT_FILENO, line.data(), line.size());
    if (written < 0 && (errno == EPIPE || errno == EINTR)) return false;
    if (written < 0) throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    line.remove_prefix(static_cast<std::size_t>(written));
  }
  return await_empty_pipe();
}

bool LineWriter::await_empty_pipe() {
  constexpr long kPatienceNs = 100'000'000;
  for (long pause = 50'000; unread_in_pipe() > 0; pause = std::min(pause + pause / 4, kPatienceNs)) {
    // The pipe cannot shrink while it holds more than PIPE_BUF bytes.
    const bool is_small = ::fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BUF) >= 0;
    pollfd output{.fd = STDOUT_FILENO, .events = is_small ? short{POLLOUT} : short{0}};
    const timespec wait{.tv_nsec = is_small ? kPatienceNs : pause};
    const bool timed_out = ::ppoll(&output, 1, &wait, nullptr) == 0;
    if ((output.revents & POLLERR) != 0 || (timed_out && is_interrupted_())) return unread_in_pipe() == 0;
  }
  return true;
}

}  // namespace halfmq::cli
