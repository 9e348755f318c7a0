#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>

#include "consumer/workload.hpp"

namespace halfmq::client {

// What a consumer's threads do with the messages that they receive. Thread-safe.
class Handling {
 public:
  virtual ~Handling() = default;

  // How many messages handle() takes at once.
  [[nodiscard]] virtual std::size_t batch() const = 0;

  // Registers `listener`, which is told when handle() can take no messages, and when it can again.
  virtual void on_readiness(const std::function<void(bool is_ready)>& /*listener*/) {}

  // The status of its own connections, if it has any.
  [[nodiscard]] virtual ClientStatus status() { return {}; }

  // Settles the deliveries, unless the consumer stops first.
  virtual void handle(Workload& workload, const std::stop_token& stop) = 0;

  // Ends the transactions that handle() has open, and those that it would begin.
  virtual void interrupt() {}

  // Ends its background work and its connections. No thread may be in handle().
  virtual void close() {}
};

}  // namespace halfmq::client
