#include "broker/server/logging.hpp"

#include <poll.h>
#include <spdlog/async.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <future>

namespace halfmq::broker {

namespace {

constexpr std::size_t kQueuedLines = 8192;

// The queue is never destroyed, since that would wait for its thread, which may be stuck in a write.
const std::shared_ptr<spdlog::details::thread_pool>& line_queue() {
  static const auto* const queue = new auto(std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1));
  return *queue;
}

}  // namespace

// Writes to standard output without stdio, whose buffer the process would otherwise wait to flush as it exits.
class Logging::Sink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  std::promise<void> flushed;

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (const std::size_t dropped = line_queue()->overrun_counter(); dropped > reported_) {
      const std::string notice = fmt::format("dropped {} log line(s), because standard output was not taking them",
                                             dropped - std::exchange(reported_, dropped));
      write({message.logger_name, spdlog::level::warn, notice});
    }
    write(message);
  }

  void flush_() override { flushed.set_value(); }

  void write(const spdlog::details::log_msg& message) {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    for (std::string_view rest(line.data(), line.size()); !rest.empty();) {
      pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT};
      ::poll(&output, 1, -1);  // The parent may have made it non-blocking.
      const auto written = ::write(STDOUT_FILENO, rest.data(), rest.size());
      if (written < 0 && errno != EINTR && errno != EAGAIN) return;
      rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
    }
  }

  std::size_t reported_ = 0;
};

Logging::Logging() : sink_(std::make_shared<Sink>()) {
  // The queue's thread is never joined, so the logger that it uses is never destroyed either.
  static const auto* const logger = new auto(std::make_shared<spdlog::async_logger>(
      "broker", sink_, line_queue(), spdlog::async_overflow_policy::overrun_oldest));
  spdlog::set_default_logger(*logger);
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
}

Logging::~Logging() {
  const auto flushed = sink_->flushed.get_future();
  spdlog::default_logger()->flush();
  std::ignore = flushed.wait_for(std::chrono::seconds(1));
}

}  // namespace halfmq::broker
