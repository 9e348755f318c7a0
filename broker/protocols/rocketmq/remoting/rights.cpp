#include "broker/protocols/rocketmq/remoting/rights.hpp"

#include "broker/protocols/rocketmq/codec/properties.hpp"
#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {

void require_right_to_read(const Caller& caller, const State& state, const Fields& fields) {
  if (caller.is_unrestricted()) return;
  const std::string& reader = fields.text("consumerGroup");
  caller.require(Right::consume, Resource::group, reader);
  require_right_to_search(caller, state, fields.text("topic"));
}

void require_right_to_look(const Caller& caller, const Fields& fields) {
  if (!is_retry_topic(fields.text("topic"))) caller.require(Right::look, Resource::topic, fields.text("topic"));
}

void require_right_to_search(const Caller& caller, const State& state, const std::string& topic) {
  if (!is_retry_topic(topic)) return caller.require(Right::consume, Resource::topic, topic);
  const std::string reader = topic.substr(kRetryPrefix.size());
  caller.require(Right::consume, Resource::group, reader);
  // The retry topic brings messages of every topic that the group reads.
  if (const Group* group = state.groups().find(reader)) {
    for (const auto& [id, progress] : group->progress)
      caller.require(Right::consume, Resource::topic, progress.topic->name);
  }
}

void require_right_to_read_at(const Caller& caller, const ProduceFace& core, const Fields& fields) {
  if (caller.is_unrestricted()) return;
  const Address address{static_cast<std::uint64_t>(fields.number("offset"))};
  if (const Topic* topic = core.state.topics().owner_of(address))
    return caller.require(Right::consume, Resource::topic, topic->name);
  if (const auto id = core.publisher.hidden_at(address)) caller.require(Right::consume, core.state, *id);
}

void require_right_to_resend(const Caller& caller, const State& state, const Fields& fields) {
  if (caller.is_unrestricted()) return;
  caller.require(Right::consume, Resource::group, fields.text("topic").substr(kRetryPrefix.size()));
  Properties properties = parse_properties(fields.text_or_empty("properties"));
  if (const auto id = MessageId::parse(properties[std::string(property::kId)]))
    caller.require(Right::consume, state, *id);
  const std::string& source = properties[std::string(property::kOriginalTopic)];
  if (source.starts_with(kDeadLetterPrefix)) caller.require(Right::consume, Resource::topic, source);
}

void drop_forbidden(const Caller& caller, Heartbeat& heartbeat) {
  std::erase_if(heartbeat.producer_groups,
                [&](const auto& name) { return !caller.may(Right::send, Resource::group, name); });
  std::erase_if(heartbeat.roles,
                [&](const auto& role) { return !caller.may(Right::consume, Resource::group, role.first); });
  for (auto& role : heartbeat.roles) {
    std::erase_if(role.second.topics, [&](const auto& source) {
      return source.first != retry_topic_of(role.first) && !caller.may(Right::consume, Resource::topic, source.first);
    });
  }
}

}  // namespace halfmq::broker::rocketmq
