#include "testing/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

namespace halfmq::harness {
namespace {

constexpr int kSignalStatus = 128;
constexpr int kCannotRunStatus = 127;

std::vector<char*> as_argv(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

void redirect(int stream, const std::string& path, int flags) {
  const int file = ::open(path.c_str(), flags, S_IRUSR | S_IWUSR);
  if (file < 0 || ::dup2(file, stream) < 0) ::_exit(kCannotRunStatus);
}

}  // namespace

bool wait_until(const std::function<bool()>& condition, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

std::string sibling_program(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

TemporaryDirectory::TemporaryDirectory(const std::filesystem::path& parent) {
  std::string name = parent / "halfmq-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot create a directory in " + parent.string());
  }
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Process::Process(std::vector<std::string> command, Options options) {
  const std::string input = files_ / "input";
  const std::string output = files_ / "output";
  const std::string errors = files_ / "errors";
  std::ofstream(input, std::ios::binary) << options.input;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const auto overrides = [name = inherited.substr(0, inherited.find('=') + 1)](const std::string& given) {
      return given.starts_with(name);
    };
    if (!inherited.starts_with("HALFMQ_") && std::ranges::none_of(options.environment, overrides))
      options.environment.emplace_back(inherited);
  }
  const std::string complaint = "cannot run " + command.front() + "; is it installed?\n";
  const auto arguments = as_argv(command);
  const auto environment = as_argv(options.environment);

  pid_ = ::fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start " + command.front());
  if (pid_ > 0) return;

  // The parent has other threads, so nothing from here on may allocate.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  redirect(STDIN_FILENO, input, O_RDONLY);
  redirect(STDOUT_FILENO, output, O_WRONLY | O_CREAT);
  redirect(STDERR_FILENO, errors, O_WRONLY | O_CREAT);
  ::closefrom(STDERR_FILENO + 1);
  ::execvpe(arguments.front(), arguments.data(), environment.data());
  std::ignore = ::write(STDERR_FILENO, complaint.data(), complaint.size());
  ::_exit(kCannotRunStatus);
}

Process::~Process() {
  if (status()) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) {
  if (status()) return;
  ::kill(pid_, number);
  // Stopping takes a moment, and the caller is about to rely on it.
  siginfo_t stopped{};
  if (number == SIGSTOP) ::waitid(P_PID, static_cast<id_t>(pid_), &stopped, WSTOPPED | WEXITED | WNOWAIT);
}

std::optional<int> Process::status() {
  int raw = 0;
  if (!status_ && ::waitpid(pid_, &raw, WNOHANG) == pid_) {
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : kSignalStatus + WTERMSIG(raw);
  }
  return status_;
}

double Process::megabytes_in(std::string_view field) const {
  const std::string status = read_file("/proc/" + std::to_string(pid_) + "/status");
  return std::stod(status.substr(status.find(field) + field.size())) * 1024 / 1e6;
}

int Process::wait(std::chrono::milliseconds limit) {
  if (!wait_until([this] { return status().has_value(); }, limit))
    throw std::runtime_error("a process did not end: " + errors());
  return status_.value_or(0);
}

}  // namespace halfmq::harness
