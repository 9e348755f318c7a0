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
  // Blocks until the broker has accepted the subscription.
  static Result<std::shared_ptr<Subscriber>> open(ConsumerOptions options, std::chrono::milliseconds dedup_window);
  Subscriber(ConsumerOptions options, wire::Subscribe subscription);

  Result<Delivery> receive(std::chrono::milliseconds timeout);
  Status ack(Receipt receipt) override;
  void ack_async(Receipt receipt) override;
  void fail(Receipt receipt, const MessageId& id, std::string_view reason) override;
  void give_back(Receipt receipt) override;

  // With `on`, leaves the group, which gets the unsettled messages back without counting an attempt. Otherwise rejoins.
  void suspend(bool on);
  void stop_receiving();
  Status flush();
  Status close();

 private:
  struct Arrival {
    Receipt receipt;
    ReceivedMessage message;
  };

  void subscribe();
  void subscribed(const Result<wire::Response>& response);
  void take_delivery(const wire::Delivery& delivery);
  void drop_arrivals();
  void send_gathered_acks(std::unique_lock<std::mutex> lock);

  // Sends an Acknowledge or a Fail, and resends it with no deadline.
  Status settle(wire::Request& request, std::vector<Receipt> receipts, std::function<void(Status)> done);

  ConsumerOptions options_;
  wire::Subscribe subscription_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Status> first_answer_;  // The broker's answer to the first Subscribe.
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
