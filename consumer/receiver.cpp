#include "halfmq/receiver.hpp"

#include <utility>

#include "consumer/subscriber.hpp"

namespace halfmq {

Result<Receiver> Receiver::subscribe(ConsumerOptions options, std::chrono::milliseconds dedup_window) {
  auto subscriber = client::Subscriber::open(std::move(options), dedup_window);
  if (!subscriber) return subscriber.error();
  return Receiver(std::move(subscriber).value());
}

Receiver& Receiver::operator=(Receiver&& other) noexcept {
  const Receiver replaced(std::exchange(subscriber_, std::move(other.subscriber_)));
  return *this;
}

// NOLINTNEXTLINE(bugprone-exception-escape): a Status is read only after it has been tested.
Receiver::~Receiver() {
  if (subscriber_) std::ignore = close();
}

Result<Delivery> Receiver::receive(std::chrono::milliseconds timeout) { return subscriber_->receive(timeout); }
void Receiver::stop_receiving() { subscriber_->stop_receiving(); }
Status Receiver::flush() { return subscriber_->flush(); }
Status Receiver::close() { return subscriber_->close(); }

}  // namespace halfmq
