#include "broker/protocols/rocketmq/remoting/name_server.hpp"

#include <boost/json.hpp>

#include "broker/core/common/catalog.hpp"
#include "broker/protocols/rocketmq/codec/queues.hpp"
#include "broker/protocols/rocketmq/codec/records.hpp"

namespace halfmq::broker::rocketmq {
namespace {

namespace json = boost::json;

constexpr int kIsTemplate = 1;
constexpr int kWritable = 2;
constexpr int kReadable = 4;

// Older clients take an integer key only without its quotes, which is not JSON.
constexpr std::int32_t kFirstVersionWithQuotedKeys = 401;

// Replies are routed like messages of the first. createTopic() asks for the route of a cluster or a broker, and most
// set-up code names RocketMQ's default broker.
constexpr auto kOwnRoutes =
    std::to_array<std::string_view>({"DefaultCluster_REPLY_TOPIC", kOurCluster, kOurBroker, "broker-a"});

// Go takes these bodies apart as text, so they have no white space.
std::string broker_data(const HostAddress& broker, bool quoted_key) {
  return fmt::format(R"({{"brokerAddrs":{{{}:{}}},"brokerName":"{}","cluster":"{}"}})", quoted_key ? R"("0")" : "0",
                     json::serialize(json::string(broker.address)), kOurBroker, kOurCluster);
}

}  // namespace

Response route(const Topics& topics, const Request& request, const HostAddress& broker) {
  const std::string& name = request.fields.text("topic");
  std::size_t queues = 1;
  int permissions = kReadable | kWritable;
  if (name == kTemplateTopic) {
    queues = kTemplateQueues;
    permissions |= kIsTemplate;
  } else if (std::ranges::count(kOwnRoutes, name) > 0 && topics.find(name) == nullptr) {
    queues = kDefaultQueues;
  } else if (!is_retry_topic(name)) {  // A consumer asks for its retry topic before its group exists.
    const Topic& topic = topic_named(topics, name);
    if (name.size() > kMaxTopicBytes)
      throw RemotingError(Status::no_topic, "the topic's name is too long for this protocol");
    queues = topic.queues.size();
  }
  const bool quoted =
      request.version >= kFirstVersionWithQuotedKeys || request.fields.is_true("acceptStandardJsonOnly");
  const json::object queue_data{{"brokerName", kOurBroker},
                                {"perm", permissions},
                                {"readQueueNums", queues},
                                {"writeQueueNums", queues},
                                {"topicSysFlag", 0}};
  return {.body = fmt::format(R"({{"brokerDatas":[{}],"filterServerTable":{{}},"queueDatas":[{}]}})",
                              broker_data(broker, quoted), json::serialize(queue_data))};
}

Response describe_cluster(const HostAddress& broker) {
  return {.body = fmt::format(R"({{"brokerAddrTable":{{"{0}":{1}}},"clusterAddrTable":{{"{2}":["{0}"]}}}})", kOurBroker,
                              broker_data(broker, false), kOurCluster)};
}

Response list_topics(const State& state) {
  json::array names;
  for (const auto& [name, topic] : state.topics().all()) names.emplace_back(name);
  // Tools discover groups by their retry topics.
  for (const auto& [name, group] : state.groups().all()) names.emplace_back(retry_topic_of(name));
  return {.body = json::serialize(json::object{{"topicList", std::move(names)}})};
}

}  // namespace halfmq::broker::rocketmq
