// Finds the queues that requests name.
#pragma once

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <boost/json/serialize.hpp>
#include "broker/protocols/rocketmq/codec/bodies.hpp"
#include "broker/state/tables/topics.hpp"

namespace halfmq::broker::rocketmq {

[[nodiscard]] inline bool is_retry_topic(std::string_view topic) { return topic.starts_with(kRetryPrefix); }

[[nodiscard]] inline std::string retry_topic_of(std::string_view group) {
  return std::string(kRetryPrefix).append(group);
}

[[nodiscard]] inline QueueName queue_named_in(const Fields& fields) {
  return {fields.text("topic"), fields.number("queueId")};
}

// topic_named() and queue_at() throw a RemotingError if there is no such topic or queue.
[[nodiscard]] inline const Topic& topic_named(const Topics& topics, std::string_view name) {
  if (const Topic* topic = topics.find(name)) return *topic;
  throw RemotingError(Status::no_topic, fmt::format("there is no topic {}", wire::in_quotes(name)));
}

[[nodiscard]] inline const Queue& queue_at(const Topic& topic, std::int64_t index) {
  if (index >= 0 && std::cmp_less(index, topic.queues.size())) return topic.queues[static_cast<std::size_t>(index)];
  throw RemotingError(Status::error, fmt::format("topic {} has no queue {}", topic.name, index));
}

[[nodiscard]] inline std::uint64_t min_offset(const Topic& topic, const Queue& queue) {
  return offset_of(topic.gone.first_absent_from(queue.begin()));
}

// An offset that is negative, or too large for any queue, gives an address past the end of this queue.
[[nodiscard]] inline Address address_in(const Queue& queue, std::int64_t offset) {
  return after(queue.begin(), std::min(static_cast<std::uint64_t>(offset), kOffsetLimit - 1));
}

[[nodiscard]] inline Response with_body(const boost::json::object& body) {
  return {.body = boost::json::serialize(body)};
}

// Builds an offset table. Its keys are objects, which is not JSON, but is what RocketMQ's JSON library expects.
class QueueTable {
 public:
  void add(const std::string& topic, std::size_t index, const boost::json::value& row) {
    rows_.push_back(QueueName{topic, static_cast<std::int64_t>(index)}.json() + ":" + boost::json::serialize(row));
  }
  [[nodiscard]] std::string rows() const { return fmt::format("{{{}}}", fmt::join(rows_, ",")); }
  [[nodiscard]] std::string json() const { return R"({"offsetTable":)" + rows() + "}"; }
  [[nodiscard]] Response response() const { return {.body = json()}; }

 private:
  std::vector<std::string> rows_;
};

}  // namespace halfmq::broker::rocketmq
