#include "broker/protocols/rocketmq/grpc/starting.hpp"

#include <algorithm>

#include "broker/core/common/group_settings.hpp"

namespace halfmq::broker::rocketmq::grpc {
namespace {

using messaging::Settings;
using namespace std::chrono_literals;

constexpr int kCanRead = 2;
constexpr int kCanReadAndWrite = 4;
constexpr int kRust = 5;

// The endpoints are the client's own, so it needs no advertised address.
void describe_queue(const messaging::Resource& topic, int id, const std::string& endpoints, messaging::Queue& queue) {
  *queue.mutable_topic() = topic;
  queue.set_id(id);
  queue.set_permission(topic.name().starts_with(kDeadLetterPrefix) ? kCanRead : kCanReadAndWrite);
  queue.mutable_broker()->set_name(std::string(kOurBroker));
  queue.mutable_broker()->set_endpoints(endpoints);
  // Clients refuse other types themselves.
  for (const auto type : {messaging::NORMAL, messaging::FIFO, messaging::DELAY, messaging::TRANSACTION})
    queue.add_accept_message_types(type);
}

void require_topic_name(const std::string& name) {
  if (const auto violation = wire::check_name("topic", name))
    throw CallError(messaging::ILLEGAL_TOPIC, violation->reason);
}

void complete_publishing(const Call& call, Settings& settings) {
  for (const messaging::Resource& topic : settings.publishing().topics()) {
    if (call.caller.may(Right::send, Resource::topic, topic.name())) call.client.checkers.add(topic.name());
  }
  settings.mutable_publishing()->set_max_body_size(wire::kMaxBodyBytes);
  settings.mutable_publishing()->set_validate_message_type(true);
  // Java does not start without an exponential back-off. The number of attempts is the client's own, if it has one.
  Settings::RetryPolicy& policy = *settings.mutable_backoff_policy();
  if (policy.max_attempts() <= 0) policy.set_max_attempts(3);
  policy.clear_listed();
  set_time(*policy.mutable_exponential()->mutable_initial(), 10ms);
  set_time(*policy.mutable_exponential()->mutable_max(), 1s);
  policy.mutable_exponential()->set_multiplier(2);
}

void complete_subscription(const State& state, const Call& call, Settings& settings) {
  Settings::Subscription& subscription = *settings.mutable_subscription();
  // The broker keeps each key's messages in order. With FIFO on, the client would retry by itself, and uncounted.
  subscription.set_fifo(false);
  subscription.set_receive_batch_size(32);
  // Java's push consumer waits for its receive when it closes.
  if (settings.client_type() == Settings::PUSH_CONSUMER) set_time(*subscription.mutable_long_polling_timeout(), 5s);

  const std::string& name = subscription.group().name();
  const Group* group = call.caller.may(Right::look, Resource::group, name) ? state.groups().find(name) : nullptr;
  const wire::RetryPolicy retry = group != nullptr ? group->settings.retry() : default_settings().retry();
  Settings::RetryPolicy& policy = *settings.mutable_backoff_policy() = {};
  policy.set_max_attempts(static_cast<std::int32_t>(std::min<std::uint32_t>(retry.max_attempts(), INT32_MAX)));
  // Python cannot follow an exponential back-off.
  for (std::uint32_t attempt = 1; attempt <= std::min(retry.max_attempts(), 32U); ++attempt)
    set_time(*policy.mutable_listed()->add_next(),
             back_off(millis(retry.first_delay_ms()), millis(retry.max_delay_ms()), attempt));
}

}  // namespace

void query_route(Context& context, const Call& call, const messaging::QueryRoute& request) {
  require_topic_name(request.topic().name());
  // A topic that does not exist is created when it is first used.
  const Topic* topic = context.core.state().topics().find(request.topic().name());
  const std::size_t queues = topic != nullptr ? topic->queues.size() : kDefaultQueues;
  auto response = success<messaging::Route>();
  for (int id = 0; std::cmp_less(id, queues); ++id)
    describe_queue(request.topic(), id, request.endpoints(), *response.add_queues());
  context.responses.send(call.stream, response, Responses::Timing::at_once);
}

void query_assignment(Context& context, const Call& call, const messaging::QueryAssignment& request) {
  require_topic_name(request.topic().name());
  // Every consumer is served from all queues.
  auto response = success<messaging::Assignments>();
  describe_queue(request.topic(), -1, request.endpoints(), *response.add_assignments()->mutable_queue());
  context.responses.send(call.stream, response, Responses::Timing::at_once);
}

void complete_settings(Context& context, const Call& call, const Settings& sent) {
  auto response = success<messaging::Telemetry>();
  Settings& settings = *response.mutable_settings() = sent;
  if (sent.client_type() == Settings::PRODUCER) {
    complete_publishing(call, settings);
  } else if (sent.client_type() == Settings::PUSH_CONSUMER || sent.client_type() == Settings::SIMPLE_CONSUMER) {
    complete_subscription(context.core.state(), call, settings);
  } else {
    throw CallError(messaging::UNSUPPORTED,
                    "HalfMQ serves gRPC producers, push consumers and simple consumers, and no lite or pull consumers");
  }
  settings.set_metric("");
  call.client.telemetry = call.stream;
  call.client.shows_check_ids = sent.user_agent().language() == kRust;
  context.responses.send(call.stream, response, Responses::Timing::at_once, Responses::Then::stay_open);
}

}  // namespace halfmq::broker::rocketmq::grpc
