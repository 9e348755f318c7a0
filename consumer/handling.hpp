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

  // Has `listener` told when it can take no messages, and when it can again.
  virtual void on_readiness(const std::function<void(bool is_ready)>& /*listener*/) {}

  // Settles the deliveries, unless the consumer stops first.
  virtual void handle(std::vector<Delivery>& deliveries, const std::stop_token& stop) = 0;
};

// A crash is charged to the oldest unacknowledged message. So that one whose neighbour keeps killing the process is
// not charged again and again, a message that has been charged before is acknowledged before the next is begun.
inline void acknowledge(Delivery& delivery) {
  if (delivery.message().attempt == 1) return delivery.ack_async();
  std::ignore = delivery.ack();  // If it is lost, the message comes again.
}

}  // namespace halfmq::client
