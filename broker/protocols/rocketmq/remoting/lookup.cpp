#include "broker/protocols/rocketmq/remoting/lookup.hpp"

#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

// Clients refuse a frame above 16 MiB.
constexpr std::size_t kMaxFoundBytes = 8 * wire::kMiB;

constexpr std::int64_t kMaxFound = 1024;

// The message as it can be read in that topic: its own, a topic of dead letters, or a group's retry topic.
std::optional<Listing> listing_in(const State& state, const std::string& name, MessageId id) {
  const MessageLocation found = locate_if_known(state, id);
  if (found.state != wire::Trace::VISIBLE) return std::nullopt;
  if (found.topic->name == name) return listing_of(state, *found.topic, {found.address, found.entry});

  if (is_retry_topic(name)) {
    const Group* group = state.groups().find(name.substr(kRetryPrefix.size()));
    const Progress* progress = group != nullptr ? group->progress_in(found.topic->id()) : nullptr;
    if (progress == nullptr || !progress->aside.contains(found.address)) return std::nullopt;
    const Found retry{found.address, found.entry, progress->failed_attempts(found.address)};
    Listing listing = as_retry(listing_of(state, *found.topic, retry), group->name, 0);
    listing.topic = name;
    return listing;
  }
  const Topic& topic = topic_named(state.topics(), name);
  if (!topic.holds_dead_letters()) return std::nullopt;
  const auto letters = state.message_index().letters_of(found.address, topic.queues.front().number);
  if (letters.empty() || topic.gone.contains(letters.front())) return std::nullopt;
  return listing_of(state, topic, {letters.front(), loaded(state.topics().entry(letters.front()))});
}

}  // namespace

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

Answer find_by_address(const ProduceFace& core, Address address) {
  const State& state = core.state;
  const Topics& topics = state.topics();
  if (const Topic* topic = topics.owner_of(address)) {
    if (topic->gone.contains(address)) throw RemotingError(Status::error, "the message has expired");
    return {.messages = {listing_of(state, *topic, {address, loaded(topics.entry(address))})}};
  }

  const auto id = core.publisher.hidden_at(address);
  if (!id) throw RemotingError(Status::error, "there is no message with that id");
  if (const HeldTxn* txn = state.transactions().held(id->transaction))
    return {.messages = {listing_of(id->transaction, *txn)}};
  const MessageLocation found = locate_if_known(state, *id);
  if (found.topic == nullptr || found.state == wire::Trace::CANCELLED) {
    throw RemotingError(Status::error, fmt::format("message {} was rolled back or cancelled, or is gone", id->text()));
  }
  return {.messages = {listing_of(state, *found.topic, {found.address, found.entry})}};
}

Answer KeySearch::run(const State& state, const Fields& fields, Time now) {
  const std::string& topic = fields.text("topic");
  if (!is_retry_topic(topic)) std::ignore = topic_named(state.topics(), topic);
  const Time from = time_at(fields.number("beginTimestamp", 0));
  const Time until = time_at(fields.number("endTimestamp", INT64_MAX));
  const std::int64_t most = std::clamp<std::int64_t>(fields.number("maxNum", 64), 1, kMaxFound);
  while (std::ssize(found_) < most && (!ahead_.empty() || cursor_)) {
    if (ahead_.empty()) {
      auto [ids, next] = state.message_index().page_with_key(digest_of(fields.text("key")), cursor_.value_or(""));
      ahead_.assign(ids.begin(), ids.end());
      cursor_ = next.empty() ? std::nullopt : std::optional(std::move(next));
      continue;
    }
    const auto listing = listing_in(state, topic, ahead_.front());
    if (listing && listing->stored_at >= from && listing->stored_at <= until &&
        std::ranges::count(found_, listing->id) == 0)
      found_.push_back(listing->id);
    ahead_.pop_front();
  }

  Answer answer{
      {.fields = {{{"indexLastUpdateTimestamp", std::to_string(unix_ms(now))}, {"indexLastUpdatePhyoffset", "0"}}}}};
  // The messages may have been moved or removed since they were found.
  std::size_t bytes = 0;
  for (const MessageId& id : found_) {
    auto listing = listing_in(state, topic, id);
    if (!listing) continue;
    bytes += listing->content.size;
    if (bytes <= kMaxFoundBytes) answer.messages.push_back(std::move(*listing));
  }
  if (answer.messages.empty()) answer.response.status = Status::not_found;
  return answer;
}

}  // namespace halfmq::broker::rocketmq
