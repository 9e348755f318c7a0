#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "client/connection/channel.hpp"
#include "client/sql/witnesses.hpp"

namespace halfmq::client {

// Detects that a database is a copy, or that it or the broker was restored to an earlier state. It raises the
// database's generation every second and reports it to the broker, on a thread and a connection of its own. The broker
// answers with a verdict: see proto/database.proto. Thread-safe.
//
// While the two are out of step, the client must do nothing in the database. During an outage, the last verdict stands.
class Lockstep {
 public:
  using Role = wire::GenerationReport::Role;

  struct Terms {
    ConnectionOptions connection;
    std::string group;
    Role role{};
  };

  // What the last verdict was based on.
  struct Seen {
    std::uint64_t broker = 0;
    std::uint64_t generation = 0;  // The broker's generation. A database with a lower one is not the original.
    Timestamp resumed_at;          // When an operator last accepted that the broker had been restored.
    bool has_other_brokers = false;
    std::string place;
  };

  Lockstep(Database& database, const std::string& identity, const Terms& terms, const Retention& retention);
  Lockstep(const Lockstep&) = delete;
  Lockstep& operator=(const Lockstep&) = delete;
  ~Lockstep() { close(); }

  // Gets the first verdict, and starts the thread. Fails with conflict if the database and the broker are out of step.
  // It succeeds if the broker is only held, or is down and not required.
  Status open();
  // Raises the generation a last time, so that all the client's work is covered. From then on, confirm() still works
  // but binds no group and tells no listener.
  void stop_raising();
  void close();

  // Fails with unavailable, and the remedy, while the last verdict is that they are out of step.
  [[nodiscard]] Status standing() const;
  // Like standing(), but for a verdict no older than `since`. Asks for one if need be, and fails if it cannot get one.
  [[nodiscard]] Status confirm(Clock::time_point since);
  [[nodiscard]] Seen seen() const;
  [[nodiscard]] ClientStatus status() const;

  // `listener` is told whenever the standing changes. Call this once.
  void on_change(std::function<void(bool is_in_step)> listener);

  [[nodiscard]] Witnesses& witnesses() { return witnesses_; }

 private:
  void run(const std::stop_token& stop);
  // Gets a verdict, and raises the generation up to `raises` times. The error unavailable means that there is no
  // verdict. The caller holds `comparing_`.
  Status compare(int raises, std::chrono::milliseconds patience);
  [[nodiscard]] Result<wire::GenerationVerdict> read_and_report(std::chrono::milliseconds patience);
  // Updates `report_`, and returns whether the database has other brokers. Throws Exception if it is another database.
  bool read_database(std::uint64_t broker);
  void write_generation(std::uint64_t generation);
  void answer(const wire::Inquiry& inquiry);
  Status conclude(Status standing, Clock::time_point begun_at);

  Database& database_;
  ConnectionOptions connection_;
  Retention retention_;
  Witnesses witnesses_;

  std::mutex comparing_;
  wire::GenerationReport report_;  // The latest report.
  std::optional<std::uint64_t> written_;
  bool is_open_ = false;
  bool is_judged_ = false;
  std::function<void(bool)> listener_;

  mutable std::mutex mutex_;
  std::condition_variable_any woken_;
  std::uint64_t broker_ = 0;
  bool has_reconnected_ = false;
  Status standing_ = Error{ErrorCode::unavailable, "the database has not been compared with the broker yet"};
  Clock::time_point judged_at_;
  Seen seen_;

  std::once_flag stopping_;
  Channel channel_;
  std::jthread thread_;
};

}  // namespace halfmq::client
