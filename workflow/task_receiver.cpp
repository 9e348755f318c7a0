#include "workflow/task_receiver.hpp"

#include "client/connection/convert.hpp"
#include "workflow/barrier.hpp"

namespace halfmq::client {

TaskReceiver::TaskReceiver(ConnectionOptions connection, wire::Serve terms)
    : terms_(std::move(terms)),
      channel_(std::move(connection),
               {.connected = [this] { serve(); },
                .disconnected = [this] { drop_commands(); },
                .pushed = [this](wire::Response& push) { enqueue(std::move(*push.mutable_command())); },
                .caught_up =
                    [this] {
                      give_up_stalled();
                      wake();
                    },
                .needs_consent = true},
               heartbeat_for(std::chrono::milliseconds(terms_.lease_ms()))) {}

Status TaskReceiver::open() {
  if (const auto violation = wire::check_serve(terms_)) return from_wire(*violation);
  return channel_.open();
}

void TaskReceiver::serve() {
  connected_at_ = Clock::now();
  if (const std::lock_guard lock(mutex_); stopped_ || suspended_) return;
  wire::Request request;
  *request.mutable_serve() = terms_;
  const Status started = channel_.start(
      request, {CallKind::this_connection, Channel::WhenFull::admit, kNoDeadline},
      [this](const Result<wire::Response>& response) { channel_.note_consent_or_reconnect(Status(response)); });
  if (!started) channel_.note_consent_or_reconnect(started);
}

void TaskReceiver::enqueue(wire::Command command) {
  const Line line = command.mode() == wire::Workflow::TWO_PHASE ? Line::phase_two : Line::work;
  channel_.count(&Statistics::received);
  const std::lock_guard lock(mutex_);
  Queue& queue = queues_.at(static_cast<std::size_t>(line));
  if (queue.commands.empty()) queue.moved_at = Clock::now();
  queue.commands.push_back(std::move(command));
}

// The broker will send the dropped commands again.
void TaskReceiver::drop_commands() {
  const std::lock_guard lock(mutex_);
  for (Queue& queue : queues_) queue.commands.clear();
}

void TaskReceiver::wake() {
  const std::lock_guard lock(mutex_);
  for (Queue& queue : queues_) {
    if (!queue.commands.empty()) queue.filled.notify_one();
  }
}

// Fails the commands whose queue has not moved for a whole lease, so that another process can take them. The answers to
// heartbeats trigger this even while every thread hangs in a step.
void TaskReceiver::give_up_stalled() {
  wire::Reports reports;
  std::unique_lock lock(mutex_);
  for (Queue& queue : queues_) {
    if (queue.commands.empty() || Clock::now() < queue.moved_at + std::chrono::milliseconds(terms_.lease_ms()))
      continue;
    for (const wire::Command& command : std::exchange(queue.commands, {}))
      *reports.add_items() = report_on(command, wire::Report::FAILED, "its participant was held up by other steps");
  }
  lock.unlock();
  if (!reports.items().empty()) report(std::move(reports));
}

std::vector<wire::Command> TaskReceiver::take(Line line, std::size_t most) {
  Queue& queue = queues_.at(static_cast<std::size_t>(line));
  std::unique_lock lock(mutex_);
  queue.filled.wait(lock, [&] { return stopped_ || !queue.commands.empty(); });
  queue.moved_at = Clock::now();
  std::vector<wire::Command> taken;
  for (; !stopped_ && !queue.commands.empty() && taken.size() < most; queue.commands.pop_front())
    taken.push_back(std::move(queue.commands.front()));
  if (!queue.commands.empty()) queue.filled.notify_one();
  return taken;
}

void TaskReceiver::report(wire::Reports reports) {
  wire::Request request;
  const auto send = [&] {
    request.mutable_reports()->set_database(terms_.database());
    std::ignore = channel_.start(request, {CallKind::repeatable, Channel::WhenFull::admit, kNoDeadline}, nullptr);
    request.Clear();
  };
  constexpr int kReportsPerFrame = wire::kMaxTransactionBytes / wire::kMaxStepBytes;
  for (wire::Report& report : *reports.mutable_items()) {
    if (report.ending() == wire::Report::FAILED) channel_.count(&Statistics::failed);
    if (request.reports().items_size() == kReportsPerFrame) send();
    *request.mutable_reports()->add_items() = std::move(report);
  }
  send();
}

void TaskReceiver::suspend(bool on) {
  if (const std::lock_guard lock(mutex_); std::exchange(suspended_, on) == on) return;
  if (!on) return serve();
  wire::Request request;
  request.mutable_unsubscribe();
  // This request is lost only with the connection, and that gives the commands back too.
  std::ignore = channel_.start(request, {CallKind::this_connection, Channel::WhenFull::admit, kNoDeadline},
                               [this](const Result<wire::Response>&) { drop_commands(); });
}

void TaskReceiver::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  for (Queue& queue : queues_) queue.filled.notify_all();
}

Status TaskReceiver::close(std::chrono::milliseconds timeout) {
  stop();
  Status flushed = channel_.flush(deadline_after(timeout));
  wire::Request request;
  request.mutable_unsubscribe();
  // If this is lost, closing the connection gives the commands back too.
  if (flushed)
    std::ignore =
        channel_.call(request, {CallKind::this_connection, Channel::WhenFull::admit, deadline_after(timeout)});
  channel_.close();
  return flushed;
}

}  // namespace halfmq::client
