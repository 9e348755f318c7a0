#include "broker/protocols/rocketmq/remoting/lookup.hpp"

#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

// Clients refuse a frame above 16 MiB.
constexpr std::size_t kMaxFoundBytes = 8 * wire::kMiB;

}  // namespace

std::optional<MessageId> hidden_at(const ProduceFace& core, Address address) {
  const Topics& topics = core.state.topics();
  if (is_pending(address)) {
    const auto entry = topics.entry_if_kept(address);
    return entry ? std::optional(entry->id()) : std::nullopt;
  }
  const auto id = is_half(address) ? core.publisher.addressed_id(address) : std::nullopt;
  return id ? std::optional(MessageId{*id, 0}) : std::nullopt;
}

Response find_offset(AdminFace& core, const Request& request) {
  const QueueName name = queue_named_in(request.fields);
  const Topic* topic = core.state.topics().find(name.topic);
  std::uint64_t offset = 0;
  if (topic != nullptr) {
    const Queue& queue = queue_at(*topic, name.index);
    offset = request.code == Code::min_offset ? min_offset(*topic, queue) : queue.size;
    if (request.code == Code::offset_at_time) {
      const std::int64_t time = std::min(request.fields.number("timestamp"), INT64_MAX - 1);
      // The upper bound is the last message up to that time.
      const bool upper = request.fields.text_or_empty("boundaryType") == "UPPER";
      offset = offset_of(loaded(core.time_index.search(queue, time_at(upper ? time + 1 : time))));
      if (upper && offset > 0) --offset;
    }
  }
  return {.fields = {{{"offset", std::to_string(offset)}}}};
}

Answer find_by_address(const ProduceFace& core, const Fields& fields) {
  const State& state = core.state;
  const Topics& topics = state.topics();
  const Address address{static_cast<std::uint64_t>(fields.number("offset"))};
  if (const Topic* topic = topics.owner_of(address)) {
    if (topic->gone.contains(address)) throw RemotingError(Status::error, "the message has expired");
    return {.messages = {listing_of(state, *topic, {address, loaded(topics.entry(address))})}};
  }

  const auto id = hidden_at(core, address);
  if (!id) throw RemotingError(Status::error, "there is no message with that id");
  if (const HeldTxn* txn = state.transactions().held(id->transaction))
    return {.messages = {listing_of(id->transaction, *txn)}};
  const MessageLocation found = locate_if_known(state, *id);
  if (found.topic == nullptr || found.state == wire::Trace::CANCELLED) {
    throw RemotingError(Status::error, fmt::format("message {} was rolled back or cancelled, or is gone", id->text()));
  }
  return {.messages = {listing_of(state, *found.topic, {found.address, found.entry})}};
}

Answer find_by_key(const State& state, const Fields& fields, Time now) {
  const Topic& topic = topic_named(state.topics(), fields.text("topic"));
  const Time from = time_at(fields.number("beginTimestamp", 0));
  const Time until = time_at(fields.number("endTimestamp", INT64_MAX));
  Scan scan{{static_cast<std::size_t>(fields.number("maxNum", 64)), kMaxFoundBytes}};
  for (const MessageId& id : state.message_index().with_key(digest_of(fields.text("key")))) {
    const MessageLocation found = locate_if_known(state, id);
    if (found.state != wire::Trace::VISIBLE || found.topic != &topic) continue;
    if (found.entry.visible_at < from || found.entry.visible_at > until) continue;
    if (!scan.take({found.address, found.entry})) break;
  }

  Answer answer{
      {.fields = {{{"indexLastUpdateTimestamp", std::to_string(unix_ms(now))}, {"indexLastUpdatePhyoffset", "0"}}}}};
  if (scan.found.empty()) answer.response.status = Status::not_found;
  for (const Found& found : scan.found) answer.messages.push_back(listing_of(state, topic, found));
  return answer;
}

}  // namespace halfmq::broker::rocketmq
