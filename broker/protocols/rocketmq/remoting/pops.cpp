#include "broker/protocols/rocketmq/remoting/pops.hpp"

#include <algorithm>
#include <sstream>

#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

// A client gives back one number of our choice with each message, the "revive queue". It has the mark of the pop, and
// the random part of the group's id, so that a receipt from before a rewind or a restore settles nothing.
constexpr std::uint64_t kPopMarks = 512;
std::uint64_t revive_queue_of(GroupId group, std::uint64_t mark) {
  return raw(group) % Journal::kMarks * kPopMarks + mark;
}

// By default, a client acknowledges a message that has failed 16 times without having handled it.
constexpr std::uint32_t kMostFailuresTold = 15;

Duration invisible_time_in(const Fields& fields) {
  return std::clamp<Duration>(Duration(fields.number("invisibleTime")), Duration::zero(), kLongestLease);
}

Fields pop_fields(Time now, Duration invisible_time, std::uint64_t revive_queue) {
  return {{{"popTime", std::to_string(unix_ms(now))},
           {"invisibleTime", std::to_string(invisible_time.count())},
           {"reviveQid", std::to_string(revive_queue)},
           {"restNum", "0"}}};
}

}  // namespace

Response Pops::assignment(const std::string& topic) {
  // Retries come with the other messages. The consumer would pull a retry topic that it was given.
  const std::string all_queues = R"({"mode":"POP","messageQueue":)" + QueueName{topic, -1}.json() + "}";
  return {.body = R"({"messageQueueAssignments":[)" + (is_retry_topic(topic) ? "" : all_queues) + "]}"};
}

void Pops::start(const Request& request) {
  const Fields& fields = request.fields;
  if (fields.is_true("order"))
    throw RemotingError(Status::not_supported,
                        "HalfMQ has no orderly POP; messages with an ordering key keep their order");
  const Receives::Consumer consumer{"", fields.text("consumerGroup"), fields.text("topic")};
  const Demand demand{
      .filter = filter_of(subscription_of(fields.text_or_empty("exp"), fields.text_or_empty("expType"))),
      .limits = {static_cast<std::size_t>(std::clamp<std::int64_t>(fields.number("maxMsgNums"), 1, 1024)), wire::kMiB},
      .term = invisible_time_in(fields),
      .mark = core_.host.random() % kPopMarks,
      .starts_at_oldest = fields.number("initMode", 1) == 0};
  const Duration patience = std::clamp<Duration>(Duration(fields.number("pollTime", 0)), {}, std::chrono::minutes(1));
  receives_.start(consumer, demand, patience, [=, this, envelope = request.envelope](Receives::Received received) {
    replies_.answer(envelope, answer_to(consumer, demand, std::move(received)));
  });
}

Answer Pops::answer_to(const Receives::Consumer& consumer, const Demand& demand, Receives::Received received) {
  if (received.refusal) return {{Status::error, received.refusal->what()}};
  for (Listing& message : received.messages) {
    message.failed_attempts = std::min(message.failed_attempts, kMostFailuresTold);
    message.failure.reset();  // The attempts of a dead letter's first group would count too.
  }
  return {.response = {.status = received.messages.empty() ? Status::nothing_popped : Status::ok,
                       .fields = pop_fields(core_.host.wall_time(), demand.term.value_or(Duration()),
                                            revive_queue_of(received.group, demand.mark))},
          .messages = std::move(received.messages),
          .withhold =
              [this, consumer, group = received.group, mark = demand.mark](Address address) {
                leases_.pool(consumer.group, consumer.topic).withhold({group, address, mark});
              },
          .if_all_withheld = Status::nothing_popped};
}

void Pops::acknowledge(const Fields& fields) {
  const Receipt receipt = receipt_in(fields);
  leases_.pool_of(fields.text("consumerGroup"), fields.text("topic"), receipt).acknowledge(receipt);
}

Response Pops::fail(const Fields& fields) {
  const Receipt receipt = receipt_in(fields);
  const Duration delay = invisible_time_in(fields);
  leases_.pool_of(fields.text("consumerGroup"), fields.text("topic"), receipt).fail(receipt, delay);
  return {.fields = pop_fields(core_.host.wall_time(), delay, revive_queue_of(receipt.group, receipt.mark))};
}

Receipt Pops::receipt_in(const Fields& fields) const {
  std::istringstream words(fields.text("extraInfo"));
  std::string skipped;
  std::uint64_t revive_queue = 0;
  if (!(words >> skipped >> skipped >> skipped >> revive_queue))
    throw RemotingError(Status::error, "extraInfo is not that of a pop");
  const Queue& queue = queue_at(topic_named(core_.state.topics(), fields.text("topic")), fields.number("queueId"));
  const GroupId group = core_.catalog.existing_group(fields.text("consumerGroup")).id;
  const std::uint64_t mark = revive_queue % kPopMarks;
  return {revive_queue == revive_queue_of(group, mark) ? group : GroupId{}, address_in(queue, fields.number("offset")),
          mark};
}

}  // namespace halfmq::broker::rocketmq
