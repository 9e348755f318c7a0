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

Result<std::shared_ptr<Subscriber>> Subscriber::open(ConsumerOptions options, const Extras& extras) {
  if (options.concurrency == 0 || options.concurrency > wire::kMaxCredit) {
    return Error{ErrorCode::invalid, "the concurrency must be from 1 to " + std::to_string(wire::kMaxCredit)};
  }
  if (options.credit == 0) options.credit = std::min(options.concurrency * kCreditPerThread, wire::kMaxCredit);

  auto subscription = subscription_of(options, extras.dedup_window);
  if (const auto violation = wire::check_subscribe(subscription)) return from_wire(*violation);

  auto subscriber =
      owned_by_this_process(std::make_unique<Subscriber>(std::move(options), std::move(subscription), extras));
  if (const Status status = subscriber->channel_.open(); !status) return status.error();
  return subscriber;
}

Subscriber::Subscriber(ConsumerOptions options, wire::Subscribe subscription, const Extras& extras)
    : options_(std::move(options)),
      subscription_(std::move(subscription)),
      patience_(extras.patience),
      channel_(options_.connection,
               {.connected = [this] { subscribe(); },
                .disconnected = [this] { drop_arrivals(); },
                .pushed = [this](const wire::Response& push) { take_delivery(push.delivery()); },
                .caught_up =
                    [this] {
                      changed_.notify_all();
                      serve_waiters();
                      shed_if_stalled();
                    },
                .needs_consent = true},
               heartbeat_for(patience_.value_or(options_.lease))) {}

void Subscriber::subscribe() {
  std::unique_lock lock(mutex_);
  if (stopped_ || suspended_) return;
  is_stalled_ = false;
  lock.unlock();

  wire::Request request;
  *request.mutable_subscribe() = subscription_;
  const Status started = channel_.start(request, {CallKind::this_connection, Channel::WhenFull::admit, kNoDeadline},
                                        [this](const Result<wire::Response>& response) { subscribed(response); });
  if (!started) subscribed(started.error());
}

void Subscriber::subscribed(const Result<wire::Response>& response) {
  if (response && !response->subscribed().knows_selectors() &&
      std::ranges::any_of(subscription_.sources(), &wire::Subscribe::Source::has_selector))
    return subscribed(Error{ErrorCode::invalid, "the broker is too old for SQL92 filters"});
  if (const std::lock_guard lock(mutex_); response) group_id_ = response->subscribed().group_id();
  channel_.note_consent_or_reconnect(Status(response));
}

void Subscriber::take_delivery(const wire::Delivery& delivery) {
  ReceivedMessage message = decode_delivery(options_.topics.at(delivery.source()).topic, delivery);
  const std::lock_guard lock(mutex_);
  if (held_.emplace(group_id_, delivery.address()).second) {
    arrivals_.push_back({{group_id_, delivery.address(), subscription_.consumer()}, std::move(message)});
    channel_.count(&Statistics::received);
  }
}

// The queued messages have gone back to the group, and another member may have them already.
void Subscriber::drop_arrivals() {
  const std::lock_guard lock(mutex_);
  for (const Arrival& arrival : arrivals_) held_.erase({arrival.receipt.group_id, arrival.receipt.address});
  arrivals_.clear();
}

Result<Delivery> Subscriber::receive(milliseconds timeout) {
  if (const Status allowed = timeout > milliseconds::zero() ? channel_.may_block() : channel_.owner().require();
      !allowed)
    return allowed.error();
  std::unique_lock lock(mutex_);
  if (std::exchange(is_stalled_, false)) set_credit(options_.credit, nullptr);
  ++blocked_;
  const auto ready = [this] { return stopped_ || !arrivals_.empty(); };
  if (!ready() && timeout > milliseconds::zero()) changed_.wait_until(lock, deadline_after(timeout), ready);
  --blocked_;
  if (patience_) asked_at_ = Clock::now();
  return take(std::move(lock));
}

Result<Delivery> Subscriber::take(std::unique_lock<std::mutex> given) {
  // A parameter lives to the end of the caller's expression, in which a callback may run.
  auto lock = std::move(given);
  if (stopped_) return Error{ErrorCode::closed, "the receiver has been stopped"};
  if (arrivals_.empty()) {
    lock.unlock();
    if (const Status status = channel_.connection_status(); !status) return status.error();
    return Error{ErrorCode::timed_out, "no message arrived in time"};
  }
  Delivery delivery(shared_from_this(), arrivals_.front().receipt, std::move(arrivals_.front().message));
  arrivals_.pop_front();
  lock.unlock();
  return delivery;
}

Status Subscriber::receive_async(milliseconds timeout, Callback<Result<Delivery>> done) {
  if (!channel_.owner().is_this_process()) return channel_.owner().require();
  if (!done) return Error{ErrorCode::invalid, "a receive needs a callback"};
  const std::lock_guard lock(mutex_);
  if (stopped_) return Error{ErrorCode::closed, "the receiver has been stopped"};
  waiters_.push_back({deadline_after(timeout), std::move(done)});
  channel_.wake_at(arrivals_.empty() ? waiters_.back().deadline : Clock::now());
  return {};
}

void Subscriber::serve_waiters() {
  // The time stands still here, so that a callback that polls again cannot keep the network thread in this loop.
  const auto now = Clock::now();
  for (std::unique_lock lock(mutex_); !waiters_.empty(); lock = std::unique_lock(mutex_)) {
    auto waiter = waiters_.begin();
    if (!stopped_ && arrivals_.empty()) {
      waiter = std::ranges::min_element(waiters_, {}, &Waiter::deadline);
      if (waiter->deadline > now) return channel_.wake_at(waiter->deadline);
    }
    const auto done = std::move(waiter->done);
    waiters_.erase(waiter);
    try {
      done(take(std::move(lock)));
    } catch (...) {
      channel_.warn("a callback threw: " + describe_current_exception());
    }
  }
}

// The answers to heartbeats trigger this even while every thread hangs in a handler.
void Subscriber::shed_if_stalled() {
  if (!patience_) return;
  const std::lock_guard lock(mutex_);
  if (is_stalled_ || suspended_ || blocked_ > 0 || Clock::now() - asked_at_ < *patience_) return;
  is_stalled_ = true;
  // Once the broker has answered, no more deliveries are on their way.
  set_credit(0, [this](const Result<wire::Response>& response) {
    std::unique_lock again(mutex_);
    if (!response || !is_stalled_) return;
    const auto shed = std::exchange(arrivals_, {});
    again.unlock();
    for (const Arrival& arrival : shed) give_back(arrival.receipt);
    if (!shed.empty())
      channel_.warn("every handler is busy, so " + std::to_string(shed.size()) +
                    " prefetched messages go back to the group");
  });
}

void Subscriber::set_credit(std::uint32_t credit, Reply reply) {
  wire::Request request;
  request.set_set_credit(credit);
  // This request is lost only with the connection, and the next one starts with the full credit.
  std::ignore =
      channel_.start(request, {CallKind::this_connection, Channel::WhenFull::admit, kNoDeadline}, std::move(reply));
}

Status Subscriber::ack(Receipt receipt) {
  if (receipt.is_overdue) {
    ack_async(receipt);
    return {};
  }
  const auto promise = std::make_shared<std::promise<Status>>();
  auto answer = promise->get_future();
  auto request = acknowledge_request({receipt});
  Status started = settle(request, {receipt}, [promise](Status status) { promise->set_value(std::move(status)); });
  if (!started) return started;
  // A callback would wait for its own thread.
  const auto deadline = channel_.may_block() ? deadline_after(options_.connection.timeout) : Clock::now();
  if (answer.wait_until(deadline) == std::future_status::ready) return answer.get();
  return Error{ErrorCode::outcome_unknown, "outcome unknown: the broker has not confirmed the acknowledgement yet"};
}

void Subscriber::ack_async(Receipt receipt) {
  if (!channel_.owner().is_this_process()) return;
  std::unique_lock lock(mutex_);
  // If the message has come again, that run settles it. Its ordering key must not move on before then.
  if (closed_ || (receipt.is_overdue && held_.contains({receipt.group_id, receipt.address}))) return;
  gathered_acks_.push_back(receipt);
  // Gathers while an earlier request is under way, but not so many that the broker runs out of credit meanwhile.
  if (ack_requests_ == 0 || gathered_acks_.size() >= options_.credit / 4) send_gathered_acks(std::move(lock));
}

void Subscriber::send_gathered_acks(std::unique_lock<std::mutex> lock) {
  const auto answered = [this](Status status) {
    if (!status) channel_.warn("acknowledging failed: " + status.error().message);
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

void Subscriber::fail(Receipt receipt, const MessageId& id, const std::exception& cause) {
  if (receipt.is_overdue) return;
  auto request = fail_request(receipt);
  wire::Fail& failure = *request.mutable_fail();
  failure.set_error(std::string(std::string_view(cause.what()).substr(0, wire::kMaxErrorBytes)));
  if (const auto* retry = dynamic_cast<const RetryAfter*>(&cause)) failure.set_retry_after_ms(to_wire(retry->delay));
  if (const auto* reject = dynamic_cast<const Reject*>(&cause)) {
    failure.set_is_final(true);
    failure.set_frees_key(reject->key == Reject::Key::goes_on);
  }
  // If this is refused, the message has gone back to the group anyway.
  if (!settle(request, {receipt}, [](const Status&) {})) return;
  channel_.count(&Statistics::failed);
  channel_.warn("message " + to_string(id) + (failure.is_final() ? " was rejected: " : " failed: ") + failure.error());
}

void Subscriber::take_back(Delivery& delivery, const std::exception* cause) {
  if (!delivery.source_) return;
  shed_if_stalled();  // First, so that the message does not come back here.
  cause != nullptr ? fail(delivery.receipt_, delivery.message_.id, *cause) : give_back(delivery.receipt_);
  delivery.receipt_.is_overdue = true;
}

void Subscriber::give_back(Receipt receipt) {
  if (receipt.is_overdue) return;
  auto request = fail_request(receipt);
  request.mutable_fail()->set_blameless(true);
  std::ignore = settle(request, {receipt}, [](const Status&) {});
}

Status Subscriber::settle(wire::Request& request, std::vector<Receipt> receipts, std::function<void(Status)> done) {
  // No deadline: if the call were given up, the broker would count the message as held, and nobody would get it.
  return channel_.start(
      request, {CallKind::repeatable, Channel::WhenFull::admit, kNoDeadline},
      [this, acknowledges = request.has_acknowledge(), receipts = std::move(receipts),
       done = std::move(done)](const Result<wire::Response>& response) {
        std::unique_lock lock(mutex_);
        for (const Receipt& receipt : receipts) held_.erase({receipt.group_id, receipt.address});
        lock.unlock();
        if (response && acknowledges)
          channel_.count(&Statistics::acknowledged,
                         receipts.size() - static_cast<std::size_t>(response->acknowledged().lost_size()));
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
  if (!waiters_.empty()) channel_.wake_at(Clock::now());
  changed_.notify_all();
}

Status Subscriber::flush() { return flush(options_.connection.timeout); }

Status Subscriber::flush(milliseconds timeout) {
  if (!channel_.owner().is_this_process()) return channel_.owner().require();
  send_gathered_acks(std::unique_lock(mutex_));
  if (Status flushed = channel_.flush(deadline_after(timeout)); !flushed) return flushed;
  const std::lock_guard lock(mutex_);
  return std::exchange(ack_failure_, {});
}

Status Subscriber::close(milliseconds timeout) {
  if (Status allowed = channel_.may_block(); !allowed) return allowed;
  stop_receiving();
  Status flushed = flush(timeout);
  if (flushed || flushed.error().refused()) {
    wire::Request request;
    request.mutable_unsubscribe();
    // If this is lost, closing the connection gives the messages back too.
    std::ignore =
        channel_.call(request, {CallKind::this_connection, Channel::WhenFull::admit, deadline_after(timeout)});
  }
  std::unique_lock lock(mutex_);
  closed_ = true;
  lock.unlock();
  channel_.close();
  serve_waiters();
  return flushed;
}

}  // namespace halfmq::client
