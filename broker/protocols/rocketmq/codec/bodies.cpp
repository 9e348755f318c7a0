#include "broker/protocols/rocketmq/codec/bodies.hpp"

#include <fmt/core.h>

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

Role role_of(const json::value& consumer) {
  Role role{
      text_at(consumer, "messageModel"), text_at(consumer, "consumeType"), text_at(consumer, "consumeFromWhere"), {}};
  for (const auto& subscription : list_at(consumer, "subscriptionDataSet")) {
    const std::string type = text_at(subscription, "expressionType");
    const json::value* version = subscription.as_object().if_contains("subVersion");
    role.topics[text_at(subscription, "topic")] = {text_at(subscription, "subString"), type.empty() || type == "TAG",
                                                   !role.is_pushed_to() && version != nullptr && *version == 0};
  }
  return role;
}

}  // namespace

record::Terms filter_of(std::string_view expression) {
  record::Terms terms;
  if (expression == "*") return terms;
  std::set<std::string> tags;
  for (const auto part : std::views::split(expression, std::string_view("||"))) {
    tags.insert(boost::trim_copy(std::string(part.begin(), part.end())));
  }
  tags.erase("");
  terms.mutable_tags()->Assign(tags.begin(), tags.end());
  // Clients filter again, so a filter that the core cannot take only costs traffic.
  if (wire::check_tags(terms.tags())) terms.clear_tags();
  return terms;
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
  return json::serialize(json::object{{"brokerName", kBrokerName}, {"queueId", index}, {"topic", topic}});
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
    return request;
  });
}

}  // namespace halfmq::broker::rocketmq
