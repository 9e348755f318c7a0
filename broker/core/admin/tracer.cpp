#include "broker/core/admin/tracer.hpp"

#include <charconv>

namespace halfmq::broker {

wire::MessageIds Tracer::find_key(std::string_view key) const {
  wire::MessageIds found;
  for (const MessageId& id : state_.message_index().with_key(digest_of(key))) {
    if (state_.transactions().find(id.transaction)) id.copy_to(*found.add_ids());
  }
  if (const auto id = found.ids().empty() ? with_offset_id(key) : std::nullopt) id->copy_to(*found.add_ids());
  return found;
}

// An offsetMsgId has 32 hex digits: eight each for the broker's host and port, and then the message's address.
std::optional<MessageId> Tracer::with_offset_id(std::string_view text) const {
  std::uint64_t number = 0;
  if (text.size() != 32 || text.substr(8, 4) != "0000" ||
      std::from_chars(text.begin() + 16, text.end(), number, 16).ptr != text.end())
    return std::nullopt;
  const Address address{number};
  const Topic* topic = state_.topics().owner_of(address);
  if (topic == nullptr) return publisher_.hidden_at(address);
  if (topic->gone.contains(address)) return std::nullopt;
  return loaded(state_.topics().entry(address)).id();
}

Described<wire::Trace> Tracer::trace(MessageId id) const {
  const MessageLocation found = locate(state_, id);
  Described<wire::Trace> described;
  wire::Trace& trace = described.answer;
  *trace.mutable_transaction() = admin_.show_transaction(id.transaction);
  trace.set_state(found.state);
  if (found.state == wire::Trace::DISCARDED) {
    const Address half = after(state_.transactions().outcome(id.transaction).first, id.index);
    if (const Topic* topic = state_.topics().find(state_.message_index().topic_of_discarded(half)))
      trace.set_topic(topic->name);
  }
  if (found.state == wire::Trace::DISCARDED || found.state == wire::Trace::EXPIRED) return described;

  trace.mutable_content();
  if (const HeldTxn* txn = state_.transactions().held(id.transaction)) {
    const Half& half = txn->messages.at(id.index);
    trace.set_topic(half.topic);
    described.contents = {half.content};
    return described;
  }
  described.contents = {found.entry.content};
  if (found.topic != nullptr) trace.set_topic(found.topic->name);
  if (found.state == wire::Trace::DELAYED || found.state == wire::Trace::VISIBLE)
    trace.set_visible_at(unix_ms(found.entry.wall_time(state_.clock_skew())));
  if (const auto holder = found.state == wire::Trace::WAITING ? holder_of_waiting(id, found.address) : std::nullopt)
    holder->copy_to(*trace.mutable_held_by());
  if (found.topic == nullptr || found.state != wire::Trace::VISIBLE) return described;

  bool loading = false;
  for (const Group* group : state_.groups().readers_of(found.topic->id())) {
    try {
      *trace.add_groups() = describe(*group, found);
    } catch (const NotLoaded&) {
      loading = true;  // Keep going, so that the other groups' pages load at the same time.
    }
  }
  if (loading) throw NotLoaded();
  return described;
}

std::optional<TxnId> Tracer::holder_of_waiting(MessageId id, Address pending) const {
  // A transaction's pending messages have consecutive addresses, and the first of them names its entry.
  const OrderingQueue& queue = state_.ordering_queue();
  for (std::uint64_t index = id.index; index > 0 && !queue.has(pending); --index) pending = Address{raw(pending) - 1};
  const auto first_half = queue.has(pending) ? queue.holder_of(pending) : std::nullopt;
  if (!first_half) return std::nullopt;

  const auto& open = state_.transactions().open();
  const auto is_holder = [&](const auto& txn) { return txn.second.outcome.first == *first_half; };
  auto holder = open.find(last_holder_);
  if (holder == open.end() || !is_holder(*holder)) holder = std::ranges::find_if(open, is_holder);
  return holder != open.end() ? std::optional(last_holder_ = holder->first) : std::nullopt;
}

wire::Trace::Group Tracer::describe(const Group& group, const MessageLocation& found) const {
  const Progress& progress = group.progress.at(found.topic->id());
  wire::Trace::Group shown;
  shown.set_name(group.name);
  shown.set_standing(standing(group, progress, found));
  if (const Retry* retry = progress.retry_of(found.address)) {
    shown.set_failed_attempts(retry->attempts);
    if (!retry->blocks()) shown.set_error(core_.failures.recent_errors().of(group.id, found.address));
    if (shown.standing() == wire::Trace::RETRYING) shown.set_retry_at(unix_ms(retry->due - state_.clock_skew()));
  }
  if (const auto holder = shown.standing() == wire::Trace::BACKLOG ? holder_in(group, found) : std::nullopt) {
    const Entry entry = loaded(state_.topics().entry(*holder));
    entry.id().copy_to(*shown.mutable_held_by());
    shown.set_holder_standing(standing(group, progress, {wire::Trace::VISIBLE, *holder, entry, found.topic}));
  }
  return shown;
}

std::optional<Address> Tracer::holder_in(const Group& group, const MessageLocation& found) const {
  const bool by_queue = group.settings.queue_order();
  if (!by_queue && found.entry.ordering == Digest{}) return std::nullopt;
  const Progress& progress = group.progress.at(found.topic->id());
  const Subscription* readers = core_.dispatcher.subscription(found.topic->id(), group.id);
  const auto first = readers != nullptr ? readers->feed.first_in_lane_of({found.address, found.entry}) : std::nullopt;
  if (first && !progress.is_settled(*first)) return first != found.address ? first : std::nullopt;

  // A group that is paused or has no members has no lanes. Each failed message that is looked at may need a page.
  constexpr int kMostToLookAt = 64;
  auto failed = progress.retries.lower_bound(address_of(queue_of(found.address), 0));
  for (int seen = 0; seen < kMostToLookAt && failed != progress.retries.end() && failed->first < found.address;
       ++seen, ++failed) {
    // RocketMQ's pull consumers go on past a message that they have sent back.
    if (progress.aside.contains(failed->first) && !failed->second.blocks()) continue;
    if (by_queue || loaded(state_.topics().entry(failed->first)).ordering == found.entry.ordering) return failed->first;
  }
  return std::nullopt;
}

wire::Trace::Standing Tracer::standing(const Group& group, const Progress& progress,
                                       const MessageLocation& found) const {
  const bool wanted = loaded(core_.matcher.takes(Filter(progress.terms), found.address, found.entry));
  if (!progress.is_settled(found.address)) {
    const Subscription* subscription = core_.dispatcher.subscription(found.topic->id(), group.id);
    if (subscription != nullptr && subscription->holder_of(found.address) != nullptr) return wire::Trace::IN_FLIGHT;
    if (const Retry* retry = progress.retry_of(found.address))
      return retry->blocks() ? wire::Trace::DEAD_LETTER : wire::Trace::RETRYING;
    return wanted ? wire::Trace::BACKLOG : wire::Trace::FILTERED;
  }

  if (const Topic* dead = state_.topics().find(dead_letter_topic_of(group.name))) {
    const auto letters = state_.message_index().letters_of(found.address, dead->queues.front().number);
    if (!letters.empty() && !dead->gone.contains(letters.front())) return wire::Trace::DEAD_LETTER;
    if (!letters.empty() && state_.message_index().forward_of(letters.front()) == MessageIndex::kNowhere)
      return wire::Trace::PURGED;
  }
  if (progress.skipped.contains(found.address)) return wire::Trace::SKIPPED;
  if (state_.message_index().is_duplicate(group.id, found.address)) return wire::Trace::DUPLICATE;
  if (found.entry.visible_at <= time_at(progress.terms.filter_changed_at())) return wire::Trace::SETTLED;
  return wanted ? wire::Trace::ACKNOWLEDGED : wire::Trace::FILTERED;
}

}  // namespace halfmq::broker
