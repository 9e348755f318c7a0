#include "broker/protocols/rocketmq/remoting/configs.hpp"

#include <fmt/ranges.h>

#include "broker/core/common/catalog.hpp"
#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

namespace json = boost::json;

json::object config_of(const std::string& topic, std::size_t queues) {
  return {{"topicName", topic}, {"readQueueNums", queues}, {"writeQueueNums", queues}, {"perm", kReadAndWrite}};
}

json::object config_of(const Group& group) {
  return {{"groupName", group.name},
          {"consumeEnable", !group.settings.paused()},
          {"consumeMessageOrderly", group.settings.queue_order()},
          {"retryMaxTimes", group.settings.retry().max_attempts() - 1}};
}

}  // namespace

Response broker_config(const HostAddress& broker, const DelayLevels& levels) {
  std::vector<std::string> delays;
  delays.reserve(levels.delays.size());
  for (const Duration delay : levels.delays)
    delays.push_back(fmt::format("{}s", std::chrono::duration<double>(delay).count()));
  return {.body = fmt::format("brokerClusterName={}\nbrokerName={}\nbrokerId=0\nlistenPort={}\nmessageDelayLevel={}\n"
                              "maxMessageSize={}\nflushDiskType=SYNC_FLUSH\nenablePropertyFilter=true\n"
                              "autoCreateTopicEnable=true\nautoCreateSubscriptionGroup=true\n",
                              kOurCluster, kOurBroker, broker.port, fmt::join(delays, " "), wire::kMaxBodyBytes)};
}

Response name_server_config(const HostAddress& broker) { return {.body = fmt::format("listenPort={}\n", broker.port)}; }

Response topic_config(const State& state, const std::string& name) {
  return with_body(config_of(name, is_retry_topic(name) ? 1 : topic_named(state.topics(), name).queues.size()));
}

Response all_topic_configs(const State& state) {
  json::object table;
  for (const auto& [name, topic] : state.topics().all()) table[name] = config_of(name, topic.queues.size());
  for (const auto& [name, group] : state.groups().all())
    table[retry_topic_of(name)] = config_of(retry_topic_of(name), 1);
  return with_body({{"topicConfigTable", std::move(table)}});
}

Response group_config(const State& state, const std::string& name) {
  if (const Group* group = state.groups().find(name)) return with_body(config_of(*group));
  throw RemotingError(Status::no_group, fmt::format("there is no group {}", wire::in_quotes(name)));
}

Response all_group_configs(const State& state) {
  json::object table;
  for (const auto& [name, group] : state.groups().all()) table[name] = config_of(group);
  return with_body({{"subscriptionGroupTable", std::move(table)}});
}

}  // namespace halfmq::broker::rocketmq
