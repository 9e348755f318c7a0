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

// A receiver's inner part, which its deliveries share: subscribes on each connection, queues what arrives, and reports
// what became of it. Thread-safe.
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

  // Leaves the group, which gets back what is unsettled at no cost in attempts; or joins it again.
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

  // Sends an Acknowledge or a Fail, for as long as it takes.
  Status settle(wire::Request& request, std::vector<Receipt> receipts, std::function<void(Status)> done);

  ConsumerOptions options_;
  wire::Subscribe subscription_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Status> first_answer_;  // To the subscription.
  std::uint64_t group_id_ = 0;
  std::deque<Arrival> arrivals_;
  // By group id and address: what has arrived and is not yet settled with the broker. After a reconnect the broker may
  // deliver one of these again, and the work under way then stands for that delivery too.
  boost::unordered_flat_set<std::pair<std::uint64_t, std::uint64_t>> held_;
  std::deque<Receipt> gathered_acks_;
  std::size_t ack_requests_ = 0;  // Of gathered ones, awaiting an answer.
  Status ack_failure_;
  bool suspended_ = false;
  bool stopped_ = false;
  bool closed_ = false;

  Channel channel_;
};

}  // namespace halfmq::client
