#include "broker/protocols/rocketmq/remoting/pulls.hpp"

#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::int64_t kCommits = 1;
constexpr std::int64_t kMayPark = 2;
constexpr std::int64_t kHasSubscription = 4;

constexpr std::int64_t kMaxMessages = 1024;
constexpr std::int64_t kMaxBytes = 1 << 20;
constexpr Duration kLongestParking = std::chrono::seconds(60);

// What nothing wakes a pull for is looked at this often. No retry has a shorter delay.
constexpr Duration kLookAgain = std::chrono::seconds(1);

Response position(Status status, std::uint64_t next, std::uint64_t min, std::uint64_t max) {
  return {.status = status,
          .fields = {{{"nextBeginOffset", std::to_string(next)},
                      {"minOffset", std::to_string(min)},
                      {"maxOffset", std::to_string(max)},
                      {"suggestWhichBrokerId", "0"}}}};
}

// Those that are still in their queue do not count, since only reading on can settle them.
bool has_too_many_retries(const Progress& progress) {
  return std::min<std::uint64_t>(progress.retries.size(), progress.aside.size()) >= Feed::kMaxRetries;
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
            .deadline = host_.now() + std::clamp(patience, Duration::zero(), kLongestParking)};
  const std::string type = fields.text_or_empty("expressionType");
  const bool by_tag = type.empty() || type == "TAG";
  if ((flags & kHasSubscription) != 0 || !by_tag) pull.subscription = {fields.text_or_empty("subscription"), by_tag};
  // What is parked stays small.
  refuse_if(wire::check_name("group", pull.group));
  if (pull.subscription && pull.subscription->expression.size() > wire::kMaxFilterBytes)
    pull.subscription->expression = "*";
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
  Outcome outcome;
  try {
    outcome = pull.queue.topic == retry_topic_of(pull.group) ? read_retries(pull) : read_topic(pull);
  } catch (const NotLoaded&) {
    return loading_.push_back(serial);
  } catch (const RemotingError& error) {
    outcome = Answer{{error.status(), error.what()}};
  } catch (const Refusal& refusal) {
    outcome = Answer{{Status::error, refusal.what()}};
  }

  if (auto* later = std::get_if<Later>(&outcome)) {
    if (host_.now() < pull.deadline) {
      pull.wait = core_.long_polls.until(later->awaited, std::min(later->look_again, pull.deadline), [this, serial] {
        woken_.push_back(serial);
        changed_();
      });
      return;
    }
    replies_.answer(pull.envelope, later->at_deadline);
  } else {
    std::get<Answer>(outcome).withhold = [this, group = pull.group](Address address) {
      consuming_.withhold(group, address);
    };
    core_.offsets.count_deliveries(std::get<Answer>(outcome).messages.size());
    replies_.answer(pull.envelope, std::get<Answer>(std::move(outcome)));
  }
  pulls_.erase(serial);
}

// Null if it is not known.
const Subscription* Pulls::subscription_of(const Pull& pull) const {
  if (pull.subscription) return &*pull.subscription;
  const Role* role = consuming_.role_in(pull.group);
  if (role == nullptr) return nullptr;
  const auto found = role->topics.find(pull.queue.topic);
  if (found != role->topics.end()) return &found->second;
  throw RemotingError(Status::no_subscription, "the client's heartbeat does not name this topic");
}

Pulls::Outcome Pulls::read_topic(const Pull& pull) {
  const Topics& topics = core_.state().topics();
  const Topic& topic = topic_named(topics, pull.queue.topic);
  const Queue& queue = queue_at(topic, pull.queue.index);
  const auto at = [&](Status status, Address next) {
    return position(status, offset_of(next), min_offset(topic, queue), queue.size);
  };

  // After a reconnect, older clients take half a minute to say who they are. A group that has been served before is
  // served meanwhile, unfiltered, since clients filter tags again.
  const Subscription* subscription = subscription_of(pull);
  const bool keeps_offsets = consuming_.keeps_offsets(pull.group, topic);
  if (subscription == nullptr && !keeps_offsets)
    throw RemotingError(Status::no_subscription, "the client has sent no heartbeat yet");
  if (subscription != nullptr && !subscription->by_tag)
    throw RemotingError(Status::bad_subscription, "HalfMQ does not support SQL92 filters");
  const record::Terms filter = filter_of(subscription != nullptr ? subscription->expression : "*");

  const Address from = address_in(queue, pull.offset);
  record::Terms wanted = filter;
  Offsets::Reading reading{&topic, &filter, &wanted};
  if (keeps_offsets) {
    Cursor& cursor = consuming_.cursor(pull.group, topic);
    consuming_.note_pull(pull.group, pull.queue);
    if (subscription != nullptr) {
      consuming_.note_filter(pull.group, topic.name, filter);
      wanted = core_.filters.of_group(cursor.group(), cursor.progress(), filter);
      cursor.set_filter(wanted);
    } else if (!core_.filters.is_agreed(cursor.group(), cursor.progress())) {
      throw RemotingError(Status::no_subscription, "the client has sent no heartbeat yet");
    }
    if (!cursor.may_read_from(queue, from)) return Answer{at(Status::offset_moved, cursor.offset(queue))};
    reading.progress = &cursor.progress();
    reading.offset = cursor.offset(queue);
  } else if (from > queue.end()) {
    return Answer{at(Status::offset_moved, queue.begin())};
  }

  const Group* group = core_.state().groups().find(pull.group);
  if ((group != nullptr && group->settings.paused()) ||
      (reading.progress != nullptr && has_too_many_retries(*reading.progress))) {
    return Later{LongPolls::kNothing, host_.now() + kLookAgain, at(Status::nothing_new, from)};
  }
  if (from == queue.end()) return Later{from, kNever, at(Status::nothing_new, from)};

  Scan scan{pull.limits};
  const Address next = core_.offsets.read(reading, queue, from, scan);
  // The next message is for another member, or for this one once its filter has changed.
  if (next == from) return Later{LongPolls::kNothing, host_.now() + kLookAgain, at(Status::nothing_new, from)};
  Answer answer{at(scan.found.empty() ? Status::nothing_matched : Status::ok, next)};
  for (const Found& found : scan.found) answer.messages.push_back(listing_of(core_.state(), topic, found));
  return answer;
}

Pulls::Outcome Pulls::read_retries(const Pull& pull) {
  RetryQueue& queue = consuming_.retry_queue(pull.group);
  consuming_.note_pull(pull.group, {pull.queue.topic, 0});
  queue.refresh(host_.now());
  const auto at = [&](Status status, std::uint64_t next) { return position(status, next, queue.begin(), queue.end()); };
  const auto from = static_cast<std::uint64_t>(pull.offset);
  if (from > queue.end()) return Answer{at(Status::offset_moved, queue.begin())};
  const Time look_again = host_.now() + kLookAgain;
  if (queue.group().settings.paused()) return Later{LongPolls::kNothing, look_again, at(Status::nothing_new, from)};
  if (from == queue.end())
    return Later{LongPolls::kNothing, std::min(look_again, queue.next_due()), at(Status::nothing_new, from)};

  Scan scan{pull.limits};
  std::vector<std::uint64_t> offsets;
  const std::uint64_t next = queue.read(from, scan, offsets);
  Answer answer{at(scan.found.empty() ? Status::nothing_matched : Status::ok, next)};
  const Topics& topics = core_.state().topics();
  for (const Found& found : scan.found) {
    Listing listing = listing_of(core_.state(), *topics.owner_of(found.address), found);
    listing.queue = 0;
    listing.offset = offsets[answer.messages.size()];
    listing.properties.emplace(property::kOriginalTopic, listing.topic);
    answer.messages.push_back(std::move(listing));
  }
  return answer;
}

}  // namespace halfmq::broker::rocketmq
