#include "broker/protocols/rocketmq/grpc/consuming.hpp"

#include <algorithm>

#include "proto/framing.hpp"

namespace halfmq::broker::rocketmq::grpc {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxBatch = 1024;
// Node cannot take a message of 4 MiB. Below this limit, such a message is sent alone, and costs no other an attempt.
constexpr std::size_t kMaxBatchBytes = 3 * wire::kMiB;
constexpr Duration kLongestPoll = 60s;

Duration invisible_duration(const messaging::Time& time, Duration least) {
  const Duration duration = duration_of(time);
  if (duration >= least && duration <= kLongestLease) return duration;
  throw CallError(messaging::ILLEGAL_INVISIBLE_TIME, "the invisible duration must be above zero, and at most 12 hours");
}

// The answer must be there before the call's deadline. Some clients give only that, and have added 3 s to it.
Duration patience_of(const messaging::ReceiveMessage& request, const Metadata& metadata) {
  const auto timeout = timeout_in(metadata.timeout);
  Duration patience =
      request.has_long_polling_timeout() ? duration_of(request.long_polling_timeout()) : timeout.value_or(8s) - 3s;
  if (timeout) patience = std::min(patience, *timeout - std::min<Duration>(1s, *timeout / 4));
  return std::clamp(patience, Duration::zero(), kLongestPoll);
}

messaging::Done refusal_of(const CallError& error) {
  messaging::Done response;
  error.copy_to(*response.mutable_status());
  return response;
}

}  // namespace

void Consuming::receive(const Call& call, const messaging::ReceiveMessage& request) {
  const Receives::Consumer consumer{call.client.key, request.group().name(), request.queue().topic().name()};
  call.caller.require(Right::consume, Resource::group, consumer.group);
  call.caller.require(Right::consume, Resource::topic, consumer.topic);
  Demand demand{.filter = read_filter(request.filter()),
                .limits = {static_cast<std::size_t>(std::clamp(request.batch_size(), 1, kMaxBatch)), kMaxBatchBytes},
                .mark = ++context_.gateway.last_mark};
  if (!request.auto_renew()) demand.term = invisible_duration(request.invisible_duration(), 1ms);

  const auto then = [this, stream = call.stream, topic = request.queue().topic(), term = demand.term](
                        Receives::Received received) { answer(stream, topic, term, std::move(received)); };
  const std::uint64_t mark = demand.mark;
  const auto serial = receives_.start(consumer, std::move(demand), patience_of(request, call.metadata), then);
  const std::string attempt_id = request.attempt_id().substr(0, wire::kMaxNameBytes);
  receiving_[call.stream] = {consumer, serial, mark, attempt_id};
  announce(call, request);

  // A client repeats its attempt id until it has had messages, so any that the last receive took never reached it.
  const auto last = answered_.extract(consumer);
  if (last && !attempt_id.empty() && attempt_id == last.mapped().attempt_id) give_back(consumer, last.mapped().mark);
}

// Shows the consumer to tools. It does not wait for settings, which some clients send only every five minutes.
void Consuming::announce(const Call& call, const messaging::ReceiveMessage& request) {
  Client::Membership& membership = call.client.groups[request.group().name()];
  const Subscription subscription{request.filter().expression().substr(0, kMaxSelectorBytes),
                                  request.filter().type() != messaging::Filter::SQL};
  const auto [known, is_new] = membership.role.topics.try_emplace(request.queue().topic().name(), subscription);
  if (!is_new && known->second == subscription) return;
  known->second = subscription;
  membership.role.model = "CLUSTERING";
  membership.role.style = request.auto_renew() ? "CONSUME_PASSIVELY" : "CONSUME_ACTIVELY";
  membership.role.start = "CONSUME_FROM_LAST_OFFSET";
  membership.registration = context_.gateway.members.join(
      request.group().name(), {call.client.presence.id, &call.client.presence, membership.role});
  std::set<std::string>& listed = call.caller.roles.consumes;
  if (listed.size() < Checkers::kMaxGroups) listed.insert(request.group().name());
}

void Consuming::answer(StreamId stream, const messaging::Resource& topic, std::optional<Duration> term,
                       Receives::Received received) {
  if (received.refusal) return refuse_receive(stream, CallError(*received.refusal));
  const CallError nothing(messaging::MESSAGE_NOT_FOUND, "no new message");
  if (received.messages.empty()) return context_.responses.send(stream, refusal_of(nothing));

  Receiving& receiving = receiving_.at(stream);
  receiving.has_messages = true;
  answered_[receiving.consumer] = {receiving.attempt_id, receiving.mark};
  const auto send = [=, this, consumer = receiving.consumer, mark = receiving.mark,
                     group = received.group](auto reads) {
    std::string frames;
    append_message(frames, success<messaging::Received>());
    bool has_any = false;
    messaging::Received next;
    for (const ContentReads::Read& read : reads) {
      const ReceiptHandle handle{{group, read.listing.address, mark}, !term};
      if (!read.damage.empty()) {
        context_.core.leases().pool(consumer.group, consumer.topic).withhold(handle.receipt);
        continue;
      }
      messaging::Message& message = *next.mutable_message();
      message.Clear();
      *message.mutable_topic() = topic;
      describe(read.listing, read.content, context_.broker, message);
      message.mutable_system()->set_receipt_handle(handle.encode());
      if (term) set_time(*message.mutable_system()->mutable_invisible_duration(), *term);
      append_message(frames, next);
      has_any = true;
    }
    if (!has_any) return context_.responses.send(stream, refusal_of(nothing));
    next.Clear();
    set_time(*next.mutable_delivery_timestamp(), context_.core.pull().host.wall_time().time_since_epoch());
    append_message(frames, next);
    context_.responses.send(stream, std::move(frames));
  };
  context_.reads.start(std::move(received.messages), send);
}

void Consuming::refuse_receive(StreamId stream, const CallError& error) {
  PullFace& core = context_.core.pull();
  receiving_[stream].pause = core.long_polls.until(LongPolls::kNothing, core.host.now() + 1s, [this, stream, error] {
    context_.responses.send(stream, refusal_of(error), Responses::Timing::at_once);
  });
}

void Consuming::acknowledge(const Call& call, const messaging::AckMessage& request) {
  if (std::cmp_greater(request.entries_size(), wire::kMaxCredit))
    refuse_if(wire::too_large("the request", static_cast<std::size_t>(request.entries_size()), wire::kMaxCredit,
                              "acknowledgements"));
  auto response = success<messaging::Acked>();
  for (const auto& entry : request.entries()) {
    auto& result = *response.add_entries() = success<messaging::Acked::Entry>();
    result.set_message_id(entry.message_id());
    result.set_receipt_handle(entry.receipt_handle());
    try {
      const Receipt receipt = ReceiptHandle::decode(entry.receipt_handle()).receipt;
      pool_for(call, request.group(), request.topic(), receipt).acknowledge(receipt);
    } catch (const CallError& error) {
      error.copy_to(*result.mutable_status());
    } catch (const Refusal& refusal) {
      if (refusal.code() == wire::Refusal::FORBIDDEN) throw;
      CallError(refusal).copy_to(*result.mutable_status());
    }
    // Clients read only the top status.
    if (response.entries_size() == 1) *response.mutable_status() = result.status();
    if (response.status().code() != result.status().code())
      CallError(messaging::MULTIPLE_RESULTS, "the results differ").copy_to(*response.mutable_status());
  }
  context_.responses.send(call.stream, response);
}

void Consuming::change_invisible_duration(const Call& call, const messaging::Held& request) {
  auto response = success<messaging::Named>();
  response.set_name(request.receipt_handle());  // A client overwrites its handle with this, even after a refusal.
  messaging::Time duration;
  wire::decode(request.invisible_duration(), duration);
  try {
    const auto [receipt, is_renewed] = ReceiptHandle::decode(request.receipt_handle());
    LeasePool& pool = pool_for(call, request.group(), request.topic(), receipt);
    // A push consumer makes this call only to fail a message. The delay that it asks for is the group's, or wrong.
    if (is_renewed) {
      pool.fail(receipt, std::nullopt);
    } else {
      pool.extend(receipt, invisible_duration(duration, Duration::zero()));
    }
  } catch (const CallError& error) {
    error.copy_to(*response.mutable_status());
  } catch (const Refusal& refusal) {
    CallError(refusal).copy_to(*response.mutable_status());
  }
  context_.responses.send(call.stream, response);
}

void Consuming::forward_to_dead_letters(const Call& call, const messaging::Held& request) {
  const Receipt receipt = ReceiptHandle::decode(request.receipt_handle()).receipt;
  try {
    pool_for(call, request.group(), request.topic(), receipt).give_up(receipt);
  } catch (const Refusal& refusal) {
    // A client repeats this call until it succeeds, and a message whose lease is lost is delivered again anyway.
    if (refusal.code() != wire::Refusal::LEASE_LOST) throw;
  }
  context_.responses.send(call.stream, success<messaging::Done>());
}

LeasePool& Consuming::pool_for(const Call& call, const messaging::Resource& group, const messaging::Resource& topic,
                               const Receipt& receipt) const {
  call.caller.require(Right::consume, Resource::group, group.name());
  call.caller.require(Right::consume, Resource::topic, topic.name());
  return context_.core.leases().pool_of(group.name(), topic.name(), receipt);
}

void Consuming::ended(StreamId stream, bool was_answered) {
  const auto gone = receiving_.extract(stream);
  if (!gone) return;
  const Receiving& receiving = gone.mapped();
  receives_.cancel(receiving.serial);
  if (receiving.has_messages && !was_answered) give_back(receiving.consumer, receiving.mark);
}

void Consuming::give_back_unanswered() {
  while (!receiving_.empty()) ended(receiving_.begin()->first, false);
}

void Consuming::give_back(const Receives::Consumer& consumer, std::uint64_t mark) const {
  context_.core.leases().pool(consumer.group, consumer.topic).give_back(mark);
}

void Consuming::follow_settings(Client& client, const messaging::Settings::Subscription& subscription) {
  const auto membership = client.groups.find(subscription.group().name());
  if (membership == client.groups.end()) return;
  std::set<std::string_view> topics;
  for (const auto& entry : subscription.entries()) topics.insert(entry.topic().name());
  const auto is_dropped = [&](const auto& topic) { return !topics.contains(topic.first); };
  if (std::ranges::none_of(membership->second.role.topics, is_dropped)) return;
  leave_if(
      [&](const Receives::Consumer& consumer) {
        return consumer.client == client.key && consumer.group == membership->first && !topics.contains(consumer.topic);
      },
      Dispatcher::Parting::for_good);
  client.groups.erase(membership);  // Its next receives announce what it still reads.
}

void Consuming::leave_if(const std::function<bool(const Receives::Consumer&)>& has_left, Dispatcher::Parting parting) {
  receives_.leave_if(has_left, parting);
  std::erase_if(answered_, [&](const auto& last) { return has_left(last.first); });
}

void Consuming::leave(const Client& client, Dispatcher::Parting parting) {
  leave_if([&](const Receives::Consumer& consumer) { return consumer.client == client.key; }, parting);
}

}  // namespace halfmq::broker::rocketmq::grpc
