#include "broker/protocols/rocketmq/remoting/pulls.hpp"

#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::int64_t kCommits = 1;
constexpr std::int64_t kMayPark = 2;
constexpr std::int64_t kHasSubscription = 4;
constexpr std::int64_t kIsLite = 16;

constexpr std::int64_t kMaxMessages = 1024;
constexpr std::int64_t kMaxBytes = 1 << 20;
constexpr Duration kLongestParking = std::chrono::seconds(60);

// `min` and `max` are the queue's first offset and its end.
Response response_to(const Pulled& pulled, const Scan& scan, std::uint64_t min, std::uint64_t max) {
  Status status = scan.found.empty() ? Status::nothing_matched : Status::ok;
  if (pulled.kind == Pulled::Kind::moved) status = Status::offset_moved;
  if (pulled.kind == Pulled::Kind::wait) status = Status::nothing_new;
  return {.status = status,
          .fields = {{{"nextBeginOffset", std::to_string(pulled.next)},
                      {"minOffset", std::to_string(min)},
                      {"maxOffset", std::to_string(max)},
                      {"suggestWhichBrokerId", "0"}}}};
}

std::size_t limit_in(const Fields& fields, std::string_view name, std::int64_t most) {
  const std::int64_t asked = fields.number(name, most);
  return static_cast<std::size_t>(asked > 0 ? std::min(asked, most) : most);
}

}  // namespace

void Pulls::start(const Request& request) {
  if (pulls_.size() >= kMaxParked)
    throw RemotingError(Status::error, fmt::format("this connection has {} pulls waiting", kMaxParked));
  const Fields& fields = request.fields;
  const std::int64_t flags = fields.number("sysFlag", 0);
  const Duration patience{(flags & kMayPark) != 0 ? fields.number("suspendTimeoutMillis", 0) : 0};
  Pull pull{.envelope = request.envelope,
            .group = fields.text("consumerGroup"),
            .queue = queue_named_in(fields),
            .offset = fields.number("queueOffset"),
            .limits = {limit_in(fields, "maxMsgNums", kMaxMessages), limit_in(fields, "maxMsgBytes", kMaxBytes)},
            .deadline = core_.host.now() + std::clamp(patience, Duration::zero(), kLongestParking)};
  Subscription subscription =
      rocketmq::subscription_of(fields.text_or_empty("subscription"), fields.text_or_empty("expressionType"));
  pull.uses_sql = !subscription.by_tag;
  pull.is_lite = request.code == Code::lite_pull || (flags & kIsLite) != 0;

  // Limit the group's name and the filter, so that a parked pull stays small.
  refuse_if(wire::check_name("group", pull.group));
  if (subscription.by_tag && subscription.expression.size() > wire::kMaxFilterBytes) subscription.expression = "*";
  if ((flags & kHasSubscription) != 0) pull.subscription = std::move(subscription);
  if ((flags & kCommits) != 0) consuming_.commit(pull.group, pull.queue, fields.number("commitOffset"));

  const Serial serial{++started_};
  pulls_.emplace(serial, std::move(pull));
  woken_.empty() && has_room_() ? attempt(serial) : woken_.push_back(serial);
}

void Pulls::resume() {
  woken_.insert(woken_.end(), loading_.begin(), loading_.end());
  loading_.clear();
  for (; !woken_.empty() && has_room_(); woken_.pop_front()) {
    if (pulls_.contains(woken_.front())) attempt(woken_.front());
  }
}

void Pulls::dismiss(const std::string* group, const std::string& reason) {
  std::erase_if(pulls_, [&](const auto& parked) {
    if (group != nullptr && parked.second.group != *group) return false;
    replies_.answer(parked.second.envelope, Response{Status::unavailable, reason});
    return true;
  });
}

void Pulls::attempt(Serial serial) {
  Pull& pull = pulls_.at(serial);
  Outcome outcome{{Pulled::Kind::read}};
  try {
    outcome = pull.queue.topic == retry_topic_of(pull.group) ? read_retries(pull) : read_topic(pull);
  } catch (const NotLoaded&) {
    return loading_.push_back(serial);
  } catch (const RemotingError& error) {
    outcome.answer = {{error.status(), error.what()}};
  } catch (const Refusal& refusal) {
    outcome.answer = {
        {pull.uses_sql && refusal.code() != wire::Refusal::CONFLICT ? Status::bad_subscription : Status::error,
         refusal.what()}};
  }

  if (const Pulled& pulled = outcome.pulled; pulled.kind == Pulled::Kind::wait && core_.host.now() < pull.deadline) {
    pull.wait = core_.long_polls.until(pulled.awaited, std::min(pulled.look_again, pull.deadline), [this, serial] {
      woken_.push_back(serial);
      changed_();
    });
    return;
  }
  outcome.answer.withhold = [this, group = pull.group](Address address) { consuming_.withhold(group, address); };
  replies_.answer(pull.envelope, std::move(outcome.answer));
  pulls_.erase(serial);
}

// Null if neither the pull nor a heartbeat has given the subscription.
const Subscription* Pulls::subscription_of(const Pull& pull) const {
  if (pull.subscription) return &*pull.subscription;
  const Role* role = consuming_.role_in(pull.group);
  if (role == nullptr) return nullptr;
  const auto found = role->topics.find(pull.queue.topic);
  if (found != role->topics.end()) return &found->second;
  throw RemotingError(Status::no_subscription, "the client's heartbeat does not name this topic");
}

Pulls::Outcome Pulls::read_topic(const Pull& pull) {
  // Tools look into retry topics. Their offsets mean something only to the group's own consumers.
  if (is_retry_topic(pull.queue.topic)) {
    const Pulled nothing{Pulled::Kind::wait, static_cast<std::uint64_t>(pull.offset)};
    return {nothing, {response_to(nothing, {}, 0, 0)}};
  }
  const Topics& topics = core_.state.topics();
  const Topic& topic = topic_named(topics, pull.queue.topic);
  const Queue& queue = queue_at(topic, pull.queue.index);

  // After a reconnect, older clients take half a minute to say who they are. A group that has been served before is
  // served meanwhile, unfiltered, since clients filter tags again.
  const Subscription* subscription = subscription_of(pull);
  const bool broker_keeps_offsets = consuming_.broker_keeps_offsets(pull.group, topic);
  if (subscription == nullptr && (!broker_keeps_offsets || pull.uses_sql))
    throw RemotingError(Status::no_subscription, "the client has sent no heartbeat yet");
  const record::Terms filter = subscription != nullptr ? filter_of(*subscription) : record::Terms();
  core_.catalog.require_usable(filter);
  const Role* role = consuming_.role_in(pull.group);
  const bool is_pushed_to = role != nullptr && role->is_pushed_to();

  // A group whose offsets the broker does not keep leaves no trace on the connection.
  std::optional<Puller> passer_by;
  Puller& puller = broker_keeps_offsets ? consuming_.puller(pull.group) : passer_by.emplace(core_, pull.group);
  if (broker_keeps_offsets) {
    std::ignore = puller.cursor(topic);  // Throws if the group has native consumers.
    consuming_.note_pull(pull.group, pull.queue);
    // A pull consumer's heartbeat may lag behind its filter, so the filter of its pulls counts.
    if (subscription != nullptr && role != nullptr && !is_pushed_to) puller.want(topic.name, filter);
  }
  Scan scan{pull.limits};
  const Pulled pulled = puller.read(topic, queue, address_in(queue, pull.offset),
                                    {subscription != nullptr ? &filter : nullptr, broker_keeps_offsets,
                                     subscription != nullptr && !is_pushed_to && !pull.is_lite},
                                    scan);
  if (pulled.kind == Pulled::Kind::unknown_filter)
    throw RemotingError(Status::no_subscription, "the client has sent no heartbeat yet");
  Answer answer{response_to(pulled, scan, min_offset(topic, queue), queue.size)};
  for (const Found& found : scan.found) answer.messages.push_back(listing_of(core_.state, topic, found));
  return {pulled, std::move(answer)};
}

Pulls::Outcome Pulls::read_retries(const Pull& pull) {
  Puller& puller = consuming_.puller(pull.group);
  Scan scan{pull.limits};
  std::vector<std::uint64_t> offsets;
  const RetryQueue& queue = puller.retry_queue();
  consuming_.note_pull(pull.group, {pull.queue.topic, 0});
  const Pulled pulled = puller.read_retries(static_cast<std::uint64_t>(pull.offset), scan, offsets);
  Answer answer{response_to(pulled, scan, queue.begin(), queue.end())};
  const Topics& topics = core_.state.topics();
  for (const Found& found : scan.found) {
    answer.messages.push_back(as_retry(listing_of(core_.state, *topics.owner_of(found.address), found), pull.group,
                                       offsets[answer.messages.size()]));
  }
  return {pulled, std::move(answer)};
}

}  // namespace halfmq::broker::rocketmq
