#include "consumer/workload.hpp"

namespace halfmq::client {

bool Workload::refill(std::size_t most) {
  // With no timeout, the only error is that it has been stopped.
  auto first = subscriber_.receive(std::chrono::milliseconds::max());
  if (!first) return false;
  is_overdue_ = false;
  deliveries_.clear();
  deliveries_.push_back(std::move(first).value());
  while (deliveries_.size() < most) {
    auto next = subscriber_.receive({});
    if (!next) break;
    deliveries_.push_back(std::move(next).value());
  }
  return true;
}

void Workload::run(Delivery& delivery, SqlConnection* connection, const std::function<void()>& code) {
  const auto ring = [&] { give_up(delivery, connection); };
  const Watchdog::Alarm alarm(watchdog_, deadline_after(limit_), std::cref(ring));
  code();
}

void Workload::give_up(Delivery& hung, SqlConnection* connection) {
  is_overdue_ = true;
  if (connection != nullptr) connection->interrupt();
  subscriber_.channel().log(LogLevel::error,
                            "the handler of message " + to_string(hung.message().id) +
                                " has run out of time, and its thread does no other work until it returns");
  const std::runtime_error cause("its handler ran out of time");
  for (Delivery& delivery : deliveries_) subscriber_.take_back(delivery, &delivery == &hung ? &cause : nullptr);
}

void fail_with(Delivery& delivery, const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& cause) {
    delivery.fail(cause);
  } catch (...) {
    delivery.fail(describe_current_exception());
  }
}

void acknowledge(Delivery& delivery) {
  if (delivery.message().attempt == 1) return delivery.ack_async();
  std::ignore = delivery.ack();  // If the acknowledgement is lost, the message is redelivered.
}

}  // namespace halfmq::client
