#pragma once

#include <exception>
#include <functional>
#include <vector>

#include "client/watchdog.hpp"
#include "consumer/subscriber.hpp"
#include "halfmq/database.hpp"

namespace halfmq::client {

// The deliveries that one of a consumer's threads has in hand, and the time limit of the handlers that it runs.
class Workload {
 public:
  Workload(Subscriber& subscriber, Watchdog& watchdog, std::chrono::milliseconds limit)
      : subscriber_(subscriber), watchdog_(watchdog), limit_(limit) {}

  // Waits for a delivery, and takes up to `most`. Returns false once the subscriber has been stopped.
  [[nodiscard]] bool refill(std::size_t most);
  [[nodiscard]] std::vector<Delivery>& deliveries() { return deliveries_; }

  // Runs the application's code for one of the deliveries. If that outlasts the limit, the delivery fails, the others
  // go back to the group, and `connection`, if there is one, is interrupted.
  void run(Delivery& delivery, SqlConnection* connection, const std::function<void()>& code);
  // Whether that has happened since refill(). The deliveries can then only be acknowledged.
  [[nodiscard]] bool is_overdue() const { return is_overdue_; }
  [[nodiscard]] std::chrono::milliseconds limit() const { return limit_; }

 private:
  void give_up(Delivery& hung, SqlConnection* connection);

  Subscriber& subscriber_;
  Watchdog& watchdog_;
  std::chrono::milliseconds limit_;
  std::vector<Delivery> deliveries_;
  bool is_overdue_ = false;
};

// Fails the delivery with what its handler has thrown.
void fail_with(Delivery& delivery, const std::exception_ptr& thrown);

// The broker charges a crash to the oldest unacknowledged message. A message that has failed before is therefore
// acknowledged synchronously, so that it is not charged again if the next message kills the process.
void acknowledge(Delivery& delivery);

}  // namespace halfmq::client
