#include "halfmq/receiver.hpp"

#include <utility>

#include "consumer/subscriber.hpp"

namespace halfmq {

Result<Receiver> Receiver::subscribe(ConsumerOptions options) {
  auto subscriber = client::Subscriber::open(std::move(options), {});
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

Status Receiver::receive_async(std::chrono::milliseconds timeout, Callback<Result<Delivery>> done) {
  return subscriber_->receive_async(timeout, std::move(done));
}

Operation<Result<Delivery>> Receiver::receive_async(std::chrono::milliseconds timeout) {
  return Operation<Result<Delivery>>([this, timeout](Callback<Result<Delivery>> done) {
    // An operation may finish at once, which saves a prefetched message the way through the network thread.
    auto prefetched = receive({});
    if (!prefetched) return receive_async(timeout, std::move(done));
    done(std::move(prefetched));
    return Status();
  });
}

ClientStatus Receiver::status() const { return subscriber_->channel().status(); }
void Receiver::stop_receiving() { subscriber_->stop_receiving(); }
Status Receiver::flush() { return subscriber_->flush(); }
Status Receiver::close() { return subscriber_->close(subscriber_->channel().options().timeout); }

}  // namespace halfmq
