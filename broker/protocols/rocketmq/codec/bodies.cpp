#include "broker/protocols/rocketmq/codec/bodies.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>
#include <boost/json.hpp>
#include <ranges>
#include <span>

#include "proto/limits.hpp"

namespace halfmq::broker::rocketmq {
namespace {

namespace json = boost::json;

// Parsed JSON takes many times its size.
constexpr std::size_t kMaxBodyBytes = wire::kMiB;

template <class Read>
auto read_json(std::string_view what, std::string_view body, Read read) {
  try {
    if (body.size() > kMaxBodyBytes) throw std::runtime_error("it is longer than 1 MiB");
    return read(json::parse(body));
  } catch (const std::exception& fault) {
    throw RemotingError(Status::error, fmt::format("cannot read the {}: {}", what, fault.what()));
  }
}

std::string text_at(const json::value& object, std::string_view name) {
  const json::value* value = object.as_object().if_contains(name);
  return value == nullptr || value->is_null() ? "" : std::string(value->as_string());
}

std::span<const json::value> list_at(const json::value& object, std::string_view name) {
  const json::value* value = object.as_object().if_contains(name);
  if (value == nullptr || value->is_null()) return {};
  return {value->as_array().data(), value->as_array().size()};
}

// The C++ client sends an enum as its number.
std::string name_at(const json::value& object, std::string_view name,
                    const std::map<std::int64_t, std::string>& names) {
  const json::value* value = object.as_object().if_contains(name);
  if (value == nullptr || !value->is_int64()) return text_at(object, name);
  const auto known = names.find(value->get_int64());
  return known != names.end() ? known->second : names.begin()->second;
}

Subscription subscription_at(const json::value& object) {
  return subscription_of(text_at(object, "subString"), text_at(object, "expressionType"));
}

Role role_of(const json::value& consumer) {
  Role role{
      name_at(consumer, "messageModel", {{0, "BROADCASTING"}, {1, "CLUSTERING"}}),
      name_at(consumer, "consumeType", {{0, "CONSUME_ACTIVELY"}, {1, "CONSUME_PASSIVELY"}}),
      name_at(consumer, "consumeFromWhere",
              {{0, "CONSUME_FROM_LAST_OFFSET"}, {4, "CONSUME_FROM_FIRST_OFFSET"}, {5, "CONSUME_FROM_TIMESTAMP"}})};
  for (const auto& subscription : list_at(consumer, "subscriptionDataSet")) {
    const json::value* version = subscription.as_object().if_contains("subVersion");
    Subscription& added = role.topics[text_at(subscription, "topic")] = subscription_at(subscription);
    added.is_placeholder = !role.is_pushed_to() && version != nullptr && *version == 0;
  }
  return role;
}

}  // namespace

record::Terms tags_in(std::string_view expression) {
  record::Terms terms;
  if (expression == "*") return terms;
  std::set<std::string> tags;
  for (const auto part : std::views::split(expression, std::string_view("||"))) {
    tags.insert(boost::trim_copy(std::string(part.begin(), part.end())));
  }
  tags.erase("");
  terms.mutable_tags()->Assign(tags.begin(), tags.end());
  return terms;
}

record::Terms filter_of(const Subscription& subscription) {
  record::Terms filter = subscription.by_tag ? tags_in(subscription.expression) : record::Terms();
  if (wire::check_tags(filter.tags())) filter.clear_tags();
  if (!subscription.by_tag) filter.add_selectors(subscription.expression);
  return filter;
}

Subscription subscription_of(std::string expression, std::string_view type) {
  return {std::move(expression), type.empty() || type == "TAG"};
}

Subscription read_subscription(std::string_view body) {
  return read_json("subscription", body,
                   [](const json::value& root) { return subscription_at(root.at("subscriptionData")); });
}

AssignmentRequest read_assignment_request(std::string_view body) {
  return read_json("request", body, [](const json::value& root) {
    return AssignmentRequest{text_at(root, "consumerGroup"), text_at(root, "topic"), text_at(root, "mode")};
  });
}

Heartbeat read_heartbeat(std::string_view body) {
  return read_json("heartbeat", body, [](const json::value& root) {
    Heartbeat heartbeat{.client = text_at(root, "clientID")};
    for (const auto& producer : list_at(root, "producerDataSet"))
      heartbeat.producer_groups.insert(text_at(producer, "groupName"));
    for (const auto& consumer : list_at(root, "consumerDataSet"))
      heartbeat.roles[text_at(consumer, "groupName")] = role_of(consumer);
    return heartbeat;
  });
}

std::string QueueName::json() const {
  return json::serialize(json::object{{"brokerName", kOurBroker}, {"queueId", index}, {"topic", topic}});
}

LockRequest read_lock_request(std::string_view body) {
  return read_json("queues to lock", body, [](const json::value& root) {
    LockRequest request{text_at(root, "consumerGroup"), text_at(root, "clientId"), {}};
    for (const auto& queue : list_at(root, "mqSet")) {
      request.queues.push_back({text_at(queue, "topic"), queue.at("queueId").to_number<std::int64_t>()});
    }
    return request;
  });
}

wire::ConfigureGroup read_group_settings(std::string_view body) {
  return read_json("group's settings", body, [](const json::value& root) {
    wire::ConfigureGroup request;
    request.set_name(text_at(root, "groupName"));
    auto& settings = *request.mutable_settings();
    if (const auto* enabled = root.as_object().if_contains("consumeEnable")) settings.set_paused(!enabled->as_bool());
    // Tools send RocketMQ's default whenever they are given no other, so that one changes nothing.
    const auto* retries = root.as_object().if_contains("retryMaxTimes");
    if (retries != nullptr && *retries != kDefaultRetries)
      settings.mutable_retry()->set_max_attempts(retries->to_number<std::uint16_t>() + 1U);
    return request;
  });
}

}  // namespace halfmq::broker::rocketmq
