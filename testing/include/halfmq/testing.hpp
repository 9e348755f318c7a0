// For an application's own tests. Link halfmq::testing.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "halfmq/connection.hpp"
#include "halfmq/database.hpp"

// The CMake target defines this if it knows where the broker is. Otherwise, the program is looked up in PATH.
#ifndef HALFMQ_BROKER_PROGRAM
#define HALFMQ_BROKER_PROGRAM "halfmq-broker"
#endif

namespace halfmq::testing {

// A private broker: a real process, with free loopback ports and a temporary data directory. It is ready on
// construction, and ends with this object or this process. Its functions throw if they fail.
class Broker {
 public:
  // `flags` are added to the broker's command line.
  explicit Broker(std::vector<std::string> flags = {}, std::string program = HALFMQ_BROKER_PROGRAM);
  Broker(Broker&& other) noexcept;
  Broker& operator=(Broker&& other) noexcept;
  ~Broker();

  // For the `connection` of any client's options.
  [[nodiscard]] ConnectionOptions connection() const;

  // Moves the broker's clock ahead. The delayed messages, retries, checks and workflow timeouts of that time become
  // due, and follow at once. Connected clients keep their leases.
  void advance(std::chrono::milliseconds time);

  // For testing an outage. stop() kills the broker, and start() brings it back with its data, address and clock.
  void stop();
  void start();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Tests an adapter against what the SDKs rely on, and describes each fault that it finds. Give it a database for tests:
// it makes and drops the table halfmq_conformance, and takes a few seconds.
[[nodiscard]] std::vector<std::string> check_adapter(Database& database);

}  // namespace halfmq::testing
