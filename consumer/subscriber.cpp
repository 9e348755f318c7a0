#include "consumer/subscriber.hpp"

#include <algorithm>
#include <random>

#include "client/connection/convert.hpp"

namespace halfmq::client {
namespace {

using std::chrono::milliseconds;

constexpr std::uint32_t kCreditPerThread = 32;

// The receipts must be of one group.
wire::Request acknowledge_request(const std::vector<Receipt>& receipts) {
  wire::Request request;
  auto& acknowledge = *request.mutable_acknowledge();
  acknowledge.set_group_id(receipts.front().group_id);
  for (const Receipt& receipt : receipts) {
    acknowledge.add_addresses(receipt.address);
    if (receipt.is_duplicate) acknowledge.add_duplicates(receipt.address);
  }
  return request;
}

wire::Request fail_request(Receipt receipt) {
  wire::Request request;
  request.mutable_fail()->set_group_id(receipt.group_id);
  request.mutable_fail()->set_address(receipt.address);
  return request;
}

wire::Subscribe subscription_of(const ConsumerOptions& options, milliseconds dedup_window) {
  wire::Subscribe subscribe;
  subscribe.set_group(options.group);
  for (const Source& source : options.topics) {
    auto& added = *subscribe.add_sources();
    added.set_topic(source.topic);
    added.mutable_tags()->Add(source.tags.begin(), source.tags.end());
    if (source.selector) added.set_selector(*source.selector);
  }
  subscribe.set_credit(options.credit);
  subscribe.set_concurrency(options.concurrency);
  subscribe.set_lease_ms(to_wire(options.lease));
  std::random_device random;
  subscribe.set_consumer(std::uniform_int_distribution<std::uint64_t>()(random));
  subscribe.set_broadcast(options.broadcast);
  subscribe.set_start(options.start.value_or(options.broadcast ? kNewest : kOldest).time_since_epoch().count());
  subscribe.set_dedup_window_ms(to_wire(dedup_window));
  return subscribe;
}

}  // namespace

Result<std::shared_ptr<Subscriber>> Subscriber::open(ConsumerOptions options, milliseconds dedup_window) {
  if (options.concurrency == 0 || options.concurrency > wire::kMaxCredit) {
    return Error{ErrorCode::invalid, "the concurrency must be from 1 to " + std::to_string(wire::kMaxCredit)};
  }
  if (options.credit == 0) options.credit = std::min(options.concurrency * kCreditPerThread, wire::kMaxCredit);

  auto subscription = subscription_of(options, dedup_window);
  if (const auto violation = wire::check_subscribe(subscription)) return from_wire(*violation);

  auto subscriber = owned_by_this_process(std::make_unique<Subscriber>(std::move(options), std::move(subscription)));
  if (const Status status = subscriber->channel_.open(); !status) return status.error();
  std::unique_lock lock(subscriber->mutex_);
  subscriber->changed_.wait_until(lock, deadline_after(subscriber->channel_.options().timeout),
                                  [&] { return subscriber->first_answer_.has_value(); });
  const Status status =
      subscriber->first_answer_.value_or(Error{ErrorCode::unavailable, "the broker did not answer in time"});
  lock.unlock();
  if (!status) return status.error();
  return subscriber;
}

Subscriber::Subscriber(ConsumerOptions options, wire::Subscribe subscription)
    : options_(std::move(options)),
      subscription_(std::move(subscription)),
      channel_(options_.connection,
               {.connected = [this] { subscribe(); },
                .disconnected = [this] { drop_arrivals(); },
                .pushed = [this](const wire::Response& push) { take_delivery(push.delivery()); },
                .caught_up = [this] { changed_.notify_all(); }},
               heartbeat_for(options_.lease)) {}

void Subscriber::subscribe() {
  std::unique_lock lock(mutex_);
  if (stopped_ || suspended_) return;
  lock.unlock();

  wire::Request request;
  *request.mutable_subscribe() = subscription_;
  const Status started = channel_.start(request, {CallKind::this_connection, Channel::WhenFull::admit, kNoDeadline},
                                        [this](const Result<wire::Response>& response) { subscribed(response); });
  if (!started) subscribed(started.error());
}

void Subscriber::subscribed(const Result<wire::Response>& response) {
  if (!response && response.error().code == ErrorCode::unavailable) return;  // The next connection tries again.
  if (response && !response->subscribed().knows_selectors() &&
      std::ranges::any_of(subscription_.sources(), &wire::Subscribe::Source::has_selector))
    return subscribed(Error{ErrorCode::invalid, "the broker is too old for SQL92 filters"});
  const std::lock_guard lock(mutex_);
  if (response) group_id_ = response->subscribed().group_id();
  if (!first_answer_) {
    first_answer_ = Status(response);
    changed_.notify_all();
  } else if (!response) {
    channel_.reconnect(response.error());
  }
}

void Subscriber::take_delivery(const wire::Delivery& delivery) {
  ReceivedMessage message = decode_delivery(options_.topics.at(delivery.source()).topic, delivery);
  const std::lock_guard lock(mutex_);
  if (held_.emplace(group_id_, delivery.address()).second) {
    arrivals_.push_back({{group_id_, delivery.address(), subscription_.consumer()}, std::move(message)});
  }
}

// The queued messages have gone back to the group, and another member may have them already.
void Subscriber::drop_arrivals() {
  const std::lock_guard lock(mutex_);
  for (const Arrival& arrival : arrivals_) held_.erase({arrival.receipt.group_id, arrival.receipt.address});
  arrivals_.clear();
}

Result<Delivery> Subscriber::receive(milliseconds timeout) {
  if (!channel_.owner().is_this_process()) return channel_.owner().require().error();
  std::unique_lock lock(mutex_);
  const auto ready = [this] { return stopped_ || !arrivals_.empty(); };
  if (!ready() && !changed_.wait_until(lock, deadline_after(timeout), ready)) {
    lock.unlock();
    if (const Status status = channel_.connection_status(); !status) return status.error();
    return Error{ErrorCode::timed_out, "no message arrived in time"};
  }
  if (stopped_) return Error{ErrorCode::closed, "the receiver has been stopped"};
  Delivery delivery(shared_from_this(), arrivals_.front().receipt, std::move(arrivals_.front().message));
  arrivals_.pop_front();
  return delivery;
}

Status Subscriber::ack(Receipt receipt) {
  const auto promise = std::make_shared<std::promise<Status>>();
  auto answer = promise->get_future();
  auto request = acknowledge_request({receipt});
  Status started = settle(request, {receipt}, [promise](Status status) { promise->set_value(std::move(status)); });
  if (!started) return started;
  if (answer.wait_until(deadline_after(options_.connection.timeout)) == std::future_status::ready) return answer.get();
  return Error{ErrorCode::outcome_unknown, "outcome unknown: the broker has not confirmed the acknowledgement yet"};
}

void Subscriber::ack_async(Receipt receipt) {
  if (!channel_.owner().is_this_process()) return;
  std::unique_lock lock(mutex_);
  if (closed_) return;
  gathered_acks_.push_back(receipt);
  // Gathers while an earlier request is under way, but not so many that the broker runs out of credit meanwhile.
  if (ack_requests_ == 0 || gathered_acks_.size() >= options_.credit / 4) send_gathered_acks(std::move(lock));
}

void Subscriber::send_gathered_acks(std::unique_lock<std::mutex> lock) {
  const auto answered = [this](Status status) {
    if (!status) channel_.log("acknowledging failed: " + status.error().message);
    std::unique_lock again(mutex_);
    if (!status) ack_failure_ = std::move(status);
    if (--ack_requests_ == 0) send_gathered_acks(std::move(again));
  };
  // The lock is kept, so that flush() finds every acknowledgement either here or in the channel.
  while (!gathered_acks_.empty()) {
    const std::uint64_t group_id = gathered_acks_.front().group_id;
    std::vector<Receipt> receipts;
    for (; !gathered_acks_.empty() && gathered_acks_.front().group_id == group_id; gathered_acks_.pop_front()) {
      receipts.push_back(gathered_acks_.front());
    }
    auto request = acknowledge_request(receipts);
    if (settle(request, std::move(receipts), answered)) ++ack_requests_;
  }
  lock.unlock();
}

void Subscriber::fail(Receipt receipt, const MessageId& id, std::string_view reason) {
  reason = reason.substr(0, wire::kMaxErrorBytes);
  auto request = fail_request(receipt);
  request.mutable_fail()->set_error(std::string(reason));
  // If this is refused, the message has gone back to the group anyway.
  if (settle(request, {receipt}, [](const Status&) {})) {
    channel_.log("message " + to_string(id) + " failed: " + std::string(reason));
  }
}

void Subscriber::give_back(Receipt receipt) {
  auto request = fail_request(receipt);
  request.mutable_fail()->set_blameless(true);
  std::ignore = settle(request, {receipt}, [](const Status&) {});
}

Status Subscriber::settle(wire::Request& request, std::vector<Receipt> receipts, std::function<void(Status)> done) {
  // No deadline: if the call were given up, the broker would count the message as held, and nobody would get it.
  return channel_.start(
      request, {CallKind::repeatable, Channel::WhenFull::admit, kNoDeadline},
      [this, receipts = std::move(receipts), done = std::move(done)](const Result<wire::Response>& response) {
        std::unique_lock lock(mutex_);
        for (const Receipt& receipt : receipts) held_.erase({receipt.group_id, receipt.address});
        lock.unlock();
        if (!response || response->acknowledged().lost().empty()) return done(Status(response));
        done(Error{ErrorCode::lease_lost, "the lease was lost, and the message has gone to another consumer"});
      });
}

void Subscriber::suspend(bool on) {
  if (const std::lock_guard lock(mutex_); std::exchange(suspended_, on) == on) return;
  if (!on) return subscribe();
  wire::Request request;
  request.mutable_unsubscribe();
  // This request is lost only with the connection, and that gives the messages back too.
  std::ignore = channel_.start(request, {CallKind::this_connection, Channel::WhenFull::admit, kNoDeadline},
                               [this](const Result<wire::Response>&) { drop_arrivals(); });
}

void Subscriber::stop_receiving() {
  if (!channel_.owner().is_this_process()) return;
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

Status Subscriber::flush() {
  if (!channel_.owner().is_this_process()) return channel_.owner().require();
  send_gathered_acks(std::unique_lock(mutex_));
  if (Status flushed = channel_.flush(deadline_after(options_.connection.timeout)); !flushed) return flushed;
  const std::lock_guard lock(mutex_);
  return std::exchange(ack_failure_, {});
}

Status Subscriber::close() {
  if (!channel_.owner().is_this_process()) return channel_.owner().require();
  stop_receiving();
  Status flushed = flush();
  if (flushed || flushed.error().refused()) {
    wire::Request request;
    request.mutable_unsubscribe();
    // If this is lost, closing the connection gives the messages back too.
    std::ignore = channel_.call(request, {CallKind::this_connection, Channel::WhenFull::admit});
  }
  std::unique_lock lock(mutex_);
  closed_ = true;
  lock.unlock();
  channel_.close();
  return flushed;
}

}  // namespace halfmq::client
