#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>
#include <tuple>
#include <vector>

#include "halfmq/receiver.hpp"

namespace halfmq::client {

// What a consumer's threads do with the messages that they receive. Thread-safe.
class Handling {
 public:
  virtual ~Handling() = default;

  // How many messages handle() takes at once.
  [[nodiscard]] virtual std::size_t batch() const = 0;

  // Registers `listener`, which is told when handle() can take no messages, and when it can again.
  virtual void on_readiness(const std::function<void(bool is_ready)>& /*listener*/) {}

  // Settles the deliveries, unless the consumer stops first.
  virtual void handle(std::vector<Delivery>& deliveries, const std::stop_token& stop) = 0;
};

// The broker charges a crash to the oldest unacknowledged message. A message that has failed before is therefore
// acknowledged synchronously, so that it is not charged again if the next message kills the process.
inline void acknowledge(Delivery& delivery) {
  if (delivery.message().attempt == 1) return delivery.ack_async();
  std::ignore = delivery.ack();  // If the acknowledgement is lost, the message is redelivered.
}

}  // namespace halfmq::client
