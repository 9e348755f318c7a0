// Receiving and acknowledging by hand. For a handler on a pool of threads, see consumer.hpp.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "halfmq/connection.hpp"
#include "halfmq/delivery.hpp"
#include "halfmq/operation.hpp"
#include "halfmq/result.hpp"

namespace halfmq {

namespace client {
class Subscriber;
}

// A topic to read: "orders", or {"orders", {"paid", "refunded"}} for only the messages with one of those tags. The
// group skips the other messages for good, so its first consumer fixes the filter. A consumer with another filter is
// refused until Admin::set_filter() changes the group's.
struct Source {
  Source(const char* name) : topic(name) {}                       // NOLINT(google-explicit-constructor)
  Source(std::string name, std::vector<std::string> filter = {})  // NOLINT(google-explicit-constructor)
      : topic(std::move(name)), tags(std::move(filter)) {}

  // Only the messages whose properties meet an SQL92 condition, such as "region = 'eu' AND amount > 100".
  [[nodiscard]] static Source where(std::string name, std::string condition) {
    Source source(std::move(name));
    source.selector = std::move(condition);
    return source;
  }

  std::string topic;
  std::vector<std::string> tags;
  std::optional<std::string> selector;
};

struct ConsumerOptions {
  ConnectionOptions connection{};

  // The members of a group share the topics' messages. The group and the topics are created on first use.
  std::string group{};
  std::vector<Source> topics{};

  // How many messages are worked on at once: a Consumer's threads. If the process dies, that many of the oldest
  // unsettled ones are charged a failed attempt.
  std::uint32_t concurrency = 1;

  // How many unsettled messages the consumer may hold, prefetched ones included. Zero means 32 times the concurrency.
  std::uint32_t credit = 0;

  // If the broker hears nothing from the consumer for this long, its messages go to other members. The lease is renewed
  // in the background.
  std::chrono::milliseconds lease = std::chrono::seconds(30);

  // This consumer gets every message, whatever the group's other members get. Its position is kept until it is closed,
  // or has been away for an hour.
  bool broadcast = false;

  // Where to begin in a topic that the group has not read before: kOldest, kNewest or a time.
  // By default the oldest; for a broadcast, the newest.
  std::optional<Timestamp> start{};

  // A Consumer's handler that runs for this long has failed, and its message is retried. Its database transaction is
  // ended, but its thread cannot be. While all threads are busy for this long, or for a lease if that is shorter, the
  // prefetched messages go to other members.
  std::chrono::milliseconds handler_timeout = std::chrono::minutes(15);
};

// One member of a group. Thread-safe. It reconnects by itself, and resends its acknowledgements until it is closed.
class Receiver {
 public:
  static Result<Receiver> subscribe(ConsumerOptions options);

  Receiver(Receiver&&) noexcept = default;
  Receiver& operator=(Receiver&& other) noexcept;
  ~Receiver();

  // When the time is up, fails with timed_out, or with the problem in status() if there is one.
  Result<Delivery> receive(std::chrono::milliseconds timeout);

  // Never blocks. If it succeeds, `done` is called exactly once, on the receiver's network thread (or within close()).
  // `done` must not block, close or destroy the receiver.
  Status receive_async(std::chrono::milliseconds timeout, Callback<Result<Delivery>> done);
  Operation<Result<Delivery>> receive_async(std::chrono::milliseconds timeout);

  [[nodiscard]] ClientStatus status() const;

  // Makes receive() fail with closed from now on, in every thread. Deliveries can still be settled.
  void stop_receiving();

  // Waits, up to the connection's timeout, until the broker has answered every acknowledgement so far.
  // Fails with lease_lost if it has refused one since the last call.
  Status flush();

  // Flushes and leaves the group. Unsettled messages go back to the group, and no attempt is counted. The destructor
  // does this too.
  Status close();

 private:
  explicit Receiver(std::shared_ptr<client::Subscriber> subscriber) : subscriber_(std::move(subscriber)) {}

  std::shared_ptr<client::Subscriber> subscriber_;
};

}  // namespace halfmq
