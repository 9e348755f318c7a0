#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "client/connection/channel.hpp"
#include "client/delivery_source.hpp"
#include "halfmq/receiver.hpp"

namespace halfmq::client {

// The implementation behind a Receiver, shared with its deliveries. It subscribes on each new connection, queues the
// messages that arrive, and sends their acknowledgements and failures. Thread-safe.
class Subscriber final : public DeliverySource, public std::enable_shared_from_this<Subscriber> {
 public:
  // What a Consumer adds to a subscription.
  struct Extras {
    std::chrono::milliseconds dedup_window{};
    // If nobody asks for a message for this long, the subscriber gives its queued ones back, and takes none until then.
    std::optional<std::chrono::milliseconds> patience;
  };

  // Blocks until the broker has accepted the subscription.
  static Result<std::shared_ptr<Subscriber>> open(ConsumerOptions options, const Extras& extras);
  Subscriber(ConsumerOptions options, wire::Subscribe subscription, const Extras& extras);

  [[nodiscard]] Channel& channel() { return channel_; }

  Result<Delivery> receive(std::chrono::milliseconds timeout);
  Status receive_async(std::chrono::milliseconds timeout, Callback<Result<Delivery>> done);
  Status ack(Receipt receipt) override;
  void ack_async(Receipt receipt) override;
  void fail(Receipt receipt, const MessageId& id, const std::exception& cause) override;
  void give_back(Receipt receipt) override;

  // Sends a delivery back to the group while its holder still works on it: as failed, or without a cause as blameless.
  // The holder can then still acknowledge it. No other thread may settle it during this call.
  void take_back(Delivery& delivery, const std::exception* cause);

  // With `on`, leaves the group, which gets the unsettled messages back without counting an attempt. Otherwise rejoins.
  void suspend(bool on);
  void stop_receiving();
  Status flush();
  // Waits for each of the broker's two answers for up to `timeout`.
  Status close(std::chrono::milliseconds timeout);

 private:
  struct Arrival {
    Receipt receipt;
    ReceivedMessage message;
  };

  struct Waiter {
    Clock::time_point deadline;
    Callback<Result<Delivery>> done;
  };

  // Returns what a receive that ends now gets, and unlocks.
  Result<Delivery> take(std::unique_lock<std::mutex> given);
  void serve_waiters();
  void shed_if_stalled();
  void set_credit(std::uint32_t credit, Reply reply);
  Status flush(std::chrono::milliseconds timeout);
  void subscribe();
  void subscribed(const Result<wire::Response>& response);
  void take_delivery(const wire::Delivery& delivery);
  void drop_arrivals();
  void send_gathered_acks(std::unique_lock<std::mutex> lock);

  // Sends an Acknowledge or a Fail, and resends it with no deadline.
  Status settle(wire::Request& request, std::vector<Receipt> receipts, std::function<void(Status)> done);

  ConsumerOptions options_;
  wire::Subscribe subscription_;
  std::optional<std::chrono::milliseconds> patience_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Waiter> waiters_;
  std::size_t blocked_ = 0;  // The threads that wait in receive().
  Clock::time_point asked_at_ = Clock::now();
  bool is_stalled_ = false;
  std::uint64_t group_id_ = 0;
  std::deque<Arrival> arrivals_;
  // The group id and address of each message that has arrived and is not yet settled with the broker. If the broker
  // delivers one again after a reconnect, the copy is dropped, and the work under way settles both.
  boost::unordered_flat_set<std::pair<std::uint64_t, std::uint64_t>> held_;
  std::deque<Receipt> gathered_acks_;
  std::size_t ack_requests_ = 0;  // Requests with gathered acknowledgements that await an answer.
  Status ack_failure_;
  bool suspended_ = false;
  bool stopped_ = false;
  bool closed_ = false;

  Channel channel_;
};

}  // namespace halfmq::client
