#include "client/closing.hpp"

#include <future>
#include <shared_mutex>
#include <thread>

#include "client/connection/call_table.hpp"

namespace halfmq::client {

struct Closing::Switch {
  std::shared_mutex mutex;
  bool is_abandoned = false;
};

Closing::Closing(Logger& log) : switch_(std::make_shared<Switch>()) {
  log = [shared = switch_, real = std::move(log)](LogLevel level, std::string_view line) {
    const std::shared_lock lock(shared->mutex);
    if (!shared->is_abandoned) real(level, line);
  };
}

Status Closing::within(std::chrono::milliseconds timeout, std::function<Status()> close,
                       const std::function<void()>& abandon) {
  if (Status status = unless_abandoned(); !status) return status;
  std::promise<Status> promise;
  auto closed = promise.get_future();
  std::thread thread(
      [close = std::move(close), promise = std::move(promise)]() mutable { promise.set_value(close()); });
  if (closed.wait_until(deadline_after(timeout)) == std::future_status::ready) {
    thread.join();
    return closed.get();
  }
  thread.detach();
  abandon();
  std::unique_lock lock(switch_->mutex);
  switch_->is_abandoned = true;
  lock.unlock();
  return unless_abandoned();
}

Status Closing::unless_abandoned() const {
  const std::shared_lock lock(switch_->mutex);
  if (!switch_->is_abandoned) return {};
  return Error{ErrorCode::timed_out, "the client has been closed, but some of its work did not finish in time"};
}

}  // namespace halfmq::client
