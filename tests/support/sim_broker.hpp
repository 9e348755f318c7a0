// The real sessions, core, engine and log, on a simulated disk and clock. Nothing happens unless a test makes it.
#pragma once

#include <list>
#include <memory>
#include <random>

#include "broker/protocols/native/session.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sim_disk.hpp"

namespace halfmq::broker::rocketmq {
struct Gateway;
}

namespace halfmq::test {

using namespace std::chrono_literals;
using broker::Duration;
using broker::TxnId;

class SimBroker;

enum class Restart : std::uint8_t { power_loss, clean, index_lost, new_leader };
#define EACH_RESTART GENERATE(Restart::power_loss, Restart::clean, Restart::index_lost, Restart::new_leader)

// One connection, in any protocol. It speaks bytes, as a client does.
class SimLink {
 public:
  SimLink(const SimLink&) = delete;
  SimLink& operator=(const SimLink&) = delete;
  virtual ~SimLink();

  void write(std::string_view bytes) { unsent_ += bytes; }
  void drop();
  // While reading is off, the broker's output stays in the session's buffer.
  void set_reading(bool reading) {
    reading_ = reading;
    changed_ = true;
  }
  // Drains the session, as the broker does when it is told to stop.
  void send_away() { session_->drain("the broker is shutting down"); }
  [[nodiscard]] bool closed() const { return !session_ || session_->finished(); }

 protected:
  explicit SimLink(SimBroker& broker);

  // The node that it is connected to, or last was.
  [[nodiscard]] SimBroker& sim() const { return *broker_; }
  [[nodiscard]] broker::Protocol::Changed on_change() {
    return [this] { changed_ = true; };
  }
  // Connects to a node that serves, which is sim() when `make` is called. The link stays closed if there is none.
  void open(const std::function<std::shared_ptr<broker::Protocol>()>& make);

 private:
  friend class SimBroker;

  // Unless a client overrides this, it cuts the bytes into length-prefixed frames.
  virtual void take_bytes(std::string_view bytes);
  virtual void take_frame(std::string_view /*frame*/) {}
  bool pump();

  SimBroker* broker_;
  std::shared_ptr<broker::Protocol> session_;
  std::string unsent_;
  wire::FrameReader output_;
  bool changed_ = false;
  bool reading_ = true;
};

// A connection in the native protocol.
class SimConnection : public SimLink {
 public:
  explicit SimConnection(SimBroker& broker) : SimLink(broker) { reopen(); }

  // Returns the call's number. The broker does not run.
  std::uint64_t post(wire::Request request);
  [[nodiscard]] const wire::Response* answer_to(std::uint64_t call) const;

  // Runs the broker until it is idle, and returns the answer.
  wire::Response call(const wire::Request& request);
  // Like call(), but returns "ok", or the refusal as "CODE: reason".
  std::string attempt(const wire::Request& request);

  // Opens a new connection in place of this one, and forgets what came through the old one.
  void reopen();

  std::vector<wire::Delivery> deliveries;
  std::vector<wire::Check> checks;
  std::vector<wire::Command> commands;
  std::string goodbye;

 private:
  void take_frame(std::string_view frame) override;

  std::map<std::uint64_t, wire::Response> answers_;
  std::uint64_t last_call_ = 0;
  std::uint64_t first_stale_call_ =
      UINT64_MAX;  // From this one on, calls were made to a leader that had been replaced.
};

// What a broker that is one node of a cluster knows of the rest.
class SimSurroundings {
 public:
  virtual ~SimSurroundings() = default;
  // Where a new connection goes. Null if no node serves.
  [[nodiscard]] virtual SimBroker* pick_leader() = 0;
  // The highest term that has had a leader.
  [[nodiscard]] virtual std::uint64_t newest_term() const = 0;
  virtual void settle() = 0;
};

// A whole broker on the test's thread. The test decides when it runs, how time passes and when it crashes.
class SimBroker final : private broker::Host {
 public:
  // Options with which a few messages fill a segment, cause a checkpoint and fall out of every cache.
  [[nodiscard]] static broker::EngineOptions cramped();

  // Options with which no message expires.
  [[nodiscard]] static broker::EngineOptions retentive() {
    return {.core = {.retention = {.messages = std::chrono::years(10)}}};
  }

  struct InCluster {
    SimSurroundings* cluster = nullptr;
    broker::Network* network = nullptr;
    std::uint64_t seed = std::mt19937_64::default_seed;
  };

  explicit SimBroker(const broker::EngineOptions& options = {}) : SimBroker(options, {}) {}
  SimBroker(broker::EngineOptions options, InCluster place);

  // Runs until nothing is left to do without time passing.
  void settle();
  void pass(Duration time);
  // Lets each connection, the engine and each worker have one turn. False if there was nothing to do.
  bool turn();
  // Advances the engine, and does to the connections what its stage asks for.
  void advance();
  // For a test that chooses the order of events: lets one connection, one worker or the engine have one turn.
  void step(std::size_t choice);
  void move_clock(Duration time) { now_ += time; }

  // Each of these cuts every connection. kill_and_restart() keeps unsynced data, as the page cache would.
  void kill_and_restart();
  void lose_power_and_restart(std::mt19937* luck = nullptr);
  void stop_and_restart();
  // Replaces only the leader. The replica stays as it is, with any write that is under way.
  void replace_leader();
  // Restarts so that the leader's state is replayed after a checkpoint (power_loss), read from a checkpoint (clean),
  // replayed from the whole log (index_lost), or kept in memory (new_leader).
  void restart(Restart how);

  // The bodies in a topic, oldest first, as a new group gets them.
  [[nodiscard]] Strings visible(const std::string& topic);

  // Whether all that is synced verifies.
  [[nodiscard]] bool has_intact_log();
  // All the warnings so far, as lines.
  [[nodiscard]] std::string log_text() const;

  [[nodiscard]] broker::Engine& engine() { return *engine_; }
  [[nodiscard]] broker::rocketmq::Gateway& gateway();
  // They count from the next restart.
  [[nodiscard]] broker::EngineOptions& options() { return options_; }
  // The wall clock.
  [[nodiscard]] broker::Time now() const { return now_; }
  [[nodiscard]] Duration elapsed() const override { return now_.time_since_epoch() - clock_error_; }
  // Makes the wall clock jump, while no time passes.
  void step_clock(Duration by) {
    now_ += by;
    clock_error_ += by;
  }

  SimDisk disk;
  SimWorker writer;
  SimWorker reader;
  SimWorker upkeep;
  Strings warnings;

 private:
  friend class SimLink;
  friend class SimConnection;

  [[nodiscard]] broker::Time wall_time() const override { return now_; }
  std::uint64_t random() override { return random_(); }
  void warn(const std::string& line) override { warnings.push_back(line); }

  void drop_sessions();
  bool step(SimWorker& worker);

  broker::EngineOptions options_;
  InCluster place_;
  broker::Time now_ = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);
  Duration clock_error_{};
  std::mt19937_64 random_;
  std::unique_ptr<broker::Engine> engine_;
  std::shared_ptr<broker::rocketmq::Gateway> gateway_;
  std::list<SimLink*> connections_;
};

}  // namespace halfmq::test
