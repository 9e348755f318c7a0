#pragma once

#include <array>
#include <condition_variable>
#include <deque>

#include "client/connection/channel.hpp"

namespace halfmq::client {

// A participant's connection for commands. It asks for the service's commands on each new connection, queues those that
// arrive, and sends the reports on them. Thread-safe.
class TaskReceiver {
 public:
  // Phase two has its own queue and threads, since the other threads may be waiting for locks that it will release.
  enum class Line : std::uint8_t { work, phase_two };

  TaskReceiver(ConnectionOptions connection, wire::Serve terms);

  // Blocks until the broker has accepted the terms.
  Status open();

  // Waits for a command, and takes up to `most`. Returns none after stop().
  [[nodiscard]] std::vector<wire::Command> take(Line line, std::size_t most);
  // Does not wait. If the reports are lost, the commands come again.
  void report(wire::Reports reports);

  // When it last connected or resumed. The queued commands come from the broker that it reached then.
  [[nodiscard]] Clock::time_point connected_at() const { return connected_at_; }

  // With `on`, gives the commands back without counting an attempt, and takes no more. Otherwise takes commands again.
  void suspend(bool on);
  void stop();
  // Waits until the broker has the reports, and gives back the commands that have none.
  Status close(std::chrono::milliseconds timeout);

  [[nodiscard]] ClientStatus status() { return channel_.status(); }

 private:
  struct Queue {
    std::deque<wire::Command> commands;
    std::condition_variable filled;
    Clock::time_point moved_at;  // When the queue was last empty, or last taken from.
  };

  void serve();
  void enqueue(wire::Command command);
  void drop_commands();
  void wake();
  void give_up_stalled();

  wire::Serve terms_;
  std::mutex mutex_;
  std::array<Queue, 2> queues_;
  bool suspended_ = false;
  bool stopped_ = false;
  std::atomic<Clock::time_point> connected_at_;
  Channel channel_;
};

}  // namespace halfmq::client
