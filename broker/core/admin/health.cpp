#include "broker/core/admin/health.hpp"

#include <ranges>

#include "broker/core/admin/pages.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kMaxReadersShown = 1000;
constexpr std::size_t kMaxHoldsShown = 5;

}  // namespace

wire::Topics::Topic Health::show_topic(std::string_view name) const {
  bool is_loading = false;
  wire::Topics::Topic shown = summarise_topic(name, is_loading);
  if (const Topic* topic = core_.state.topics().find(name)) {
    auto& readers = *shown.mutable_readers();
    for (const Group* group : core_.state.groups().readers_of(topic->id())) {
      readers.Add()->set_name(group->name);
      *readers.rbegin()->add_subscriptions() = summarise(*group, group->progress.at(topic->id()), is_loading);
    }
    std::sort(readers.pointer_begin(), readers.pointer_end(), [](const auto* one, const auto* other) {
      const int order = one->subscriptions(0).trouble() - other->subscriptions(0).trouble();
      return order != 0 ? order > 0 : one->name() < other->name();
    });
    while (std::cmp_greater(readers.size(), kMaxReadersShown)) readers.RemoveLast();
  }
  if (is_loading) throw NotLoaded();
  return shown;
}

wire::Topics Health::list_topics(std::string_view after) const {
  bool is_loading = false;
  const auto summarise_one = [&](std::string_view name) { return summarise_topic(name, is_loading); };
  auto page = page_of<wire::Topics>(core_.state.topics().all(), after, summarise_one);
  if (is_loading) throw NotLoaded();
  // The half-message topic is not in the topic table, so it is added to the page where its name sorts.
  auto& items = *page.mutable_items();
  if (after < kHalfTopic && (!page.has_more() || kHalfTopic < items.rbegin()->name())) {
    *items.Add() = summarise_one(kHalfTopic);
    std::sort(items.pointer_begin(), items.pointer_end(), [](auto* a, auto* b) { return a->name() < b->name(); });
  }
  return page;
}

wire::Topics::Topic Health::summarise_topic(std::string_view name, bool& is_loading) const {
  const State& state = core_.state;
  wire::Topics::Topic shown;
  shown.set_name(std::string(name));
  if (name == kHalfTopic) {
    shown.add_queue_sizes(state.halves_stored());
    shown.set_bytes(state.transactions().held_blocks() * kBlockBytes);
    shown.set_open_transactions(state.transactions().open().size());
    return shown;
  }
  const Topic& topic = core_.catalog.existing_topic(name);
  for (const Queue& queue : topic.queues) shown.add_queue_sizes(queue.size);
  shown.set_pending(topic.pending);
  shown.set_gone(topic.gone.size());
  shown.set_bytes(topic.blocks * kBlockBytes);
  *shown.mutable_limits() = topic.limits;
  shown.set_stored_rate(rate_of(Traffic::Flow::stored, topic.id(), {}));
  if (topic.holds_dead_letters() && topic.kept() > 0) shown.set_trouble(wire::DEAD_LETTERS);
  for (const Group* group : state.groups().readers_of(topic.id())) {
    const auto reading = summarise(*group, group->progress.at(topic.id()), is_loading);
    shown.set_groups(shown.groups() + 1);
    shown.set_worst_backlog(std::max(shown.worst_backlog(), reading.backlog()));
    shown.set_trouble(std::max(shown.trouble(), reading.trouble()));
    if (reading.oldest_at() != 0 && (shown.oldest_at() == 0 || reading.oldest_at() < shown.oldest_at()))
      shown.set_oldest_at(reading.oldest_at());
  }
  return shown;
}

wire::Groups::Group Health::show_group(std::string_view name) const {
  const Group& group = core_.catalog.existing_group(name);
  bool is_loading = false;
  wire::Groups::Group shown = summarise(group, is_loading);
  if (is_loading) throw NotLoaded();
  auto subscription = shown.mutable_subscriptions()->begin();
  for (const auto& [topic, progress] : group.progress) {
    for (const Queue& queue : progress.topic->queues)
      subscription->add_queue_backlogs(progress.backlog(queue.begin(), queue.end()));
    ++subscription;
    const Subscription* readers = core_.dispatcher.subscription(topic, group.id);
    if (readers == nullptr) continue;
    for (const Assignment* assignment : readers->assignments) {
      // A member that reads several topics is shown once.
      if (assignment->source == 0) *shown.add_members() = describe(*assignment->member);
    }
  }
  if (roster_) roster_(shown);
  return shown;
}

wire::Groups Health::list_groups(std::string_view after) const {
  bool is_loading = false;
  auto page = page_of<wire::Groups>(core_.state.groups().all(), after, [&](std::string_view name) {
    return summarise(core_.catalog.existing_group(name), is_loading);
  });
  if (is_loading) throw NotLoaded();
  return page;
}

wire::Groups::Group Health::summarise(const Group& group, bool& is_loading) const {
  wire::Groups::Group shown;
  shown.set_name(group.name);
  shown.set_broadcast_of(group.broadcast_of);
  *shown.mutable_settings() = group.settings;
  shown.set_dead_letter_topic(dead_letter_topic_of(group.name));
  if (const Topic* letters = core_.state.topics().find(shown.dead_letter_topic()))
    shown.set_dead_letters(letters->kept());
  if (group.settings.paused()) shown.set_trouble(wire::PAUSED);
  if (shown.dead_letters() > 0) shown.set_trouble(wire::DEAD_LETTERS);
  for (const auto& [topic, progress] : group.progress) {
    const auto& subscription = *shown.add_subscriptions() = summarise(group, progress, is_loading);
    shown.set_trouble(std::max(shown.trouble(), subscription.trouble()));
  }
  return shown;
}

wire::Groups::Subscription Health::summarise(const Group& group, const Progress& progress, bool& is_loading) const {
  const Topic& topic = *progress.topic;
  wire::Groups::Subscription shown;
  shown.set_topic(topic.name);
  shown.set_backlog(progress.backlog());
  shown.set_blocking(progress.blocking());
  shown.set_retrying(progress.retries.size() - shown.blocking());
  *shown.mutable_tags() = progress.terms.tags();
  *shown.mutable_selectors() = progress.terms.selectors();
  shown.set_filters_differ(core_.filters.differ(group.name, topic.name));
  shown.set_consumers(static_cast<std::uint32_t>(core_.dispatcher.consumers(group, topic.id())));
  shown.set_delivered_rate(rate_of(Traffic::Flow::delivered, topic.id(), group.id));
  shown.set_failed_rate(rate_of(Traffic::Flow::failed, topic.id(), group.id));

  const auto oldest = oldest_unacknowledged(progress);
  is_loading = is_loading || !oldest;
  if (oldest && *oldest != kNever) shown.set_oldest_at(unix_ms(*oldest));

  Time held_since = kNever;
  if (const Subscription* readers = core_.dispatcher.subscription(topic.id(), group.id)) {
    readers->for_each_hold([&](Address, const Hold& hold) {
      shown.set_in_flight(shown.in_flight() + 1);
      held_since = std::min(held_since, hold.since);
    });
  }
  shown.set_trouble(trouble_of(group, shown, held_since));
  return shown;
}

wire::Trouble Health::trouble_of(const Group& group, const wire::Groups::Subscription& shown, Time held_since) const {
  if (held_since <= core_.host.now() - stuck_after_) return wire::STALLED;
  if (shown.blocking() > 0) return wire::BLOCKED;
  // A pause explains all that follows.
  if (group.settings.paused()) return wire::PAUSED;
  if (shown.backlog() == 0) return wire::NO_TROUBLE;
  if (shown.consumers() == 0) return wire::NO_CONSUMERS;
  if (time_at(shown.oldest_at()) <= core_.host.wall_time() - stuck_after_) return wire::BEHIND;
  return shown.retrying() > 0 ? wire::RETRYING : wire::NO_TROUBLE;
}

wire::Groups::Member Health::describe(const Member& member) const {
  wire::Groups::Member shown;
  member.recipient->introduce(shown);
  shown.set_holds(member.held.size());
  std::vector<Hold> oldest(std::min(member.held.size(), kMaxHoldsShown));
  std::ranges::partial_sort_copy(member.held | std::views::values, oldest, {}, &Hold::serial, &Hold::serial);
  for (const Hold& hold : oldest) {
    auto& held = *shown.add_oldest();
    hold.id.copy_to(*held.mutable_id());
    held.set_topic(hold.subscription->feed.topic().name);
    held.set_since(unix_ms(core_.host.wall_time() - (core_.host.now() - hold.since)));
  }
  return shown;
}

std::optional<Time> Health::oldest_unacknowledged(const Progress& progress) const {
  Time oldest = kNever;
  bool is_loading = false;
  for (const Queue& queue : progress.topic->queues) {
    const Address first = progress.first_unsettled(queue.begin());
    if (first >= queue.end()) continue;
    const auto time = core_.time_index.visible_at(first);
    is_loading = is_loading || !time;
    oldest = std::min(oldest, time.value_or(kNever));
  }
  return is_loading ? std::nullopt : std::optional(oldest);
}

double Health::rate_of(Traffic::Flow flow, TopicId topic, GroupId group) const {
  const Meter::Reading reading = core_.traffic.read(flow, topic, group, std::chrono::seconds(10));
  return reading.per_second(reading.messages);
}

}  // namespace halfmq::broker
