#include "broker/protocols/rocketmq/remoting/send_back.hpp"

#include "broker/protocols/rocketmq/codec/incoming.hpp"
#include "broker/protocols/rocketmq/codec/queues.hpp"
#include "broker/state/message_location.hpp"

namespace halfmq::broker::rocketmq {
namespace {

constexpr std::int64_t kFirstRetryLevel = 3;

std::int64_t retries_allowed(const Fields& fields) {
  const std::int64_t asked = fields.number("maxReconsumeTimes", -1);
  return asked < 0 ? kDefaultRetries : asked;
}

// Delay level zero picks the delay by the number of failed attempts. A negative level makes the message a dead letter.
void fail(const State& state, Consuming& consuming, const std::string& group, Address address, std::int64_t level,
          std::int64_t retries, const DelayLevels& levels) {
  const Topic* topic = state.topics().owner_of(address);
  if (topic == nullptr) throw RemotingError(Status::error, "the message that was sent back is not in this broker");
  const auto delay = [&](std::int64_t failed) { return levels.of(level > 0 ? level : kFirstRetryLevel + failed); };
  consuming.puller(group).send_back(*topic, address, {level < 0 ? 0 : retries, delay});
}

Address address_of_original(const State& state, const Properties& copy) {
  const auto text = copy.find(property::kId);
  const auto id = text != copy.end() ? MessageId::parse(text->second) : std::nullopt;
  if (!id || !copy.contains(property::kDelayLevel)) {
    throw RemotingError(
        Status::illegal_message,
        "only a consumer's own retries go to a retry topic; for a dead letter, use 'halfmq dead-letter redrive'");
  }
  const Address address = locate(state, *id).address;
  // The consumer may have had it from a topic of dead letters.
  const auto name = copy.find(property::kOriginalTopic);
  const Topic* topic = name != copy.end() ? state.topics().find(name->second) : nullptr;
  if (topic == nullptr || !topic->holds_dead_letters()) return address;
  const auto letters = state.message_index().letters_of(address, topic->queues.front().number);
  return letters.empty() ? MessageIndex::kNowhere : letters.front();
}

}  // namespace

void send_back(const State& state, Consuming& consuming, const Fields& fields, const DelayLevels& levels) {
  fail(state, consuming, fields.text("group"), Address{static_cast<std::uint64_t>(fields.number("offset"))},
       fields.number("delayLevel", 0), retries_allowed(fields), levels);
}

Address send_back_by_copy(const State& state, Consuming& consuming, const Fields& fields, const DelayLevels& levels) {
  const std::string name = fields.text("topic").substr(kRetryPrefix.size());
  const Group* group = state.groups().find(name);
  const Address address = address_of_original(state, parse_properties(fields.text_or_empty("properties")));
  // An orderly consumer retries by itself, so that the queue keeps its order, and comes here only to give up.
  const bool gives_up =
      (group != nullptr && group->has_locks) || fields.number("reconsumeTimes", 0) > retries_allowed(fields);
  fail(state, consuming, name, address, gives_up ? -1 : 0, retries_allowed(fields), levels);
  return address;
}

}  // namespace halfmq::broker::rocketmq
