#include "broker/core/admin/tracer.hpp"

namespace halfmq::broker {

wire::MessageIds Tracer::find_key(std::string_view key) const {
  wire::MessageIds found;
  for (const MessageId& id : state_.message_index().with_key(digest_of(key))) {
    if (state_.transactions().find(id.transaction)) id.copy_to(*found.add_ids());
  }
  return found;
}

Described<wire::Trace> Tracer::trace(MessageId id) const {
  const MessageLocation found = locate(state_, id);
  Described<wire::Trace> described;
  wire::Trace& trace = described.answer;
  *trace.mutable_transaction() = admin_.show_transaction(id.transaction);
  trace.set_state(found.state);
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
  if (found.topic == nullptr || found.state != wire::Trace::VISIBLE) return described;

  bool loading = false;
  for (const Group* group : state_.groups().readers_of(found.topic->id())) {
    const Progress& progress = group->progress.at(found.topic->id());
    auto& shown = *trace.add_groups();
    shown.set_name(group->name);
    try {
      shown.set_standing(standing(*group, progress, found));
    } catch (const NotLoaded&) {
      loading = true;  // Keep going, so that the other groups' pages load at the same time.
    }
    if (const Retry* retry = progress.retry_of(found.address)) {
      shown.set_failed_attempts(retry->attempts);
      if (shown.standing() == wire::Trace::RETRYING) shown.set_retry_at(unix_ms(retry->due - state_.clock_skew()));
    }
  }
  if (loading) throw NotLoaded();
  return described;
}

wire::Trace::Standing Tracer::standing(const Group& group, const Progress& progress,
                                       const MessageLocation& found) const {
  const bool wanted = loaded(matcher_.takes(Filter(progress.terms), found.address, found.entry));
  if (!progress.is_settled(found.address)) {
    const Subscription* subscription = dispatcher_.subscription(found.topic->id(), group.id);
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
