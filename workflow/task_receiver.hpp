#pragma once

#include <array>
#include <condition_variable>
#include <deque>

#include "client/connection/channel.hpp"

namespace halfmq::client {

// Asks for a service's commands on each connection, queues what arrives, and reports what became of it. Thread-safe.
class TaskReceiver {
 public:
  // Phase two has threads of its own, since the work of the others may be waiting for its locks.
  enum class Line : std::uint8_t { work, phase_two };

  TaskReceiver(ConnectionOptions connection, wire::Serve terms);

  // Blocks until the broker has accepted the terms.
  Status open();

  // Waits for a command, and takes up to `most`. None once it has been stopped.
  [[nodiscard]] std::vector<wire::Command> take(Line line, std::size_t most);
  // Does not wait. If the reports are lost, the commands come again.
  void report(wire::Reports reports);

  // Its commands are from the broker that it connected to then.
  [[nodiscard]] Clock::time_point connected_at() const { return connected_at_; }

  // Gives the commands back, at no cost in attempts, and takes no more; or takes them again.
  void suspend(bool on);
  void stop();
  // Waits for the reports, and gives back the commands that have none.
  Status close();

 private:
  struct Queue {
    std::deque<wire::Command> commands;
    std::condition_variable filled;
    Clock::time_point moved_at;  // When it last was empty, or taken from.
  };

  void serve();
  void served(const Result<wire::Response>& response);
  void enqueue(wire::Command command);
  void drop_commands();
  void wake();
  void give_up_stalled();

  wire::Serve terms_;
  std::mutex mutex_;
  std::array<Queue, 2> queues_;
  std::promise<Status> first_answer_;
  bool answered_ = false;  // Of the network thread.
  bool suspended_ = false;
  bool stopped_ = false;
  std::atomic<Clock::time_point> connected_at_;
  Channel channel_;
};

}  // namespace halfmq::client
