#include "broker/core/admin/admin.hpp"

#include <fmt/format.h>

#include <set>

#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {
namespace {

constexpr std::size_t kPageBytes = 64 * wire::kKiB;

// Describes the keys of `items` that follow `after`, until the page is full.
template <class Page, class Map, class Key, class Describe>
Page page_of(const Map& items, const Key& after, Describe describe) {
  Page page;
  std::size_t bytes = 0;
  for (auto item = items.upper_bound(after); item != items.end() && bytes < kPageBytes; ++item) {
    bytes += (*page.add_items() = describe(item->first)).ByteSizeLong();
  }
  return page;
}

}  // namespace

wire::Topics::Topic Admin::show_topic(std::string_view name) const {
  wire::Topics::Topic shown;
  shown.set_name(std::string(name));
  if (name == kHalfTopic) {
    shown.add_queue_sizes(state_.halves_stored());
    shown.set_bytes(state_.transactions().held_blocks() * kBlockBytes);
    shown.set_open_transactions(state_.transactions().open().size());
  } else {
    const Topic& topic = catalog_.existing_topic(name);
    for (const Queue& queue : topic.queues) shown.add_queue_sizes(queue.size);
    shown.set_pending(topic.pending);
    shown.set_gone(topic.gone.size());
    shown.set_bytes(topic.blocks * kBlockBytes);
    *shown.mutable_limits() = topic.limits;
  }
  return shown;
}

wire::Topics Admin::list_topics(std::string_view after) const {
  auto page = page_of<wire::Topics>(state_.topics().all(), after, [&](const auto& name) { return show_topic(name); });
  // The half-message topic is not in the topic table, so it is added to the page where its name sorts.
  auto& items = *page.mutable_items();
  if (after < kHalfTopic && (items.empty() || kHalfTopic < items.rbegin()->name())) {
    *items.Add() = show_topic(kHalfTopic);
    std::sort(items.pointer_begin(), items.pointer_end(), [](auto* a, auto* b) { return a->name() < b->name(); });
  }
  return page;
}

void Admin::delete_topic(std::string_view name) {
  const Topic& topic = catalog_.existing_topic(name);
  if (const Group* reader = dispatcher_.any_reader_of(topic.id())) {
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("topic {} has consumers in group {}; stop them first", name, reader->name));
  }
  const Group* owner =
      topic.holds_dead_letters() ? state_.groups().find(name.substr(kDeadLetterPrefix.size())) : nullptr;
  if (owner != nullptr &&
      std::ranges::any_of(owner->progress, [](const auto& in) { return in.second.blocking() > 0; })) {
    throw Refusal(wire::Refusal::CONFLICT,
                  fmt::format("topic {} has dead letters that block others; redrive or purge them first", name));
  }
  catalog_.delete_topic(topic);
}

wire::Groups::Group Admin::show_group(std::string_view name) const {
  const Group& group = catalog_.existing_group(name);
  wire::Groups::Group shown;
  shown.set_name(group.name);
  *shown.mutable_settings() = group.settings;
  shown.set_dead_letter_topic(dead_letter_topic_of(group.name));
  if (const Topic* dead_letters = state_.topics().find(shown.dead_letter_topic())) {
    shown.set_dead_letters(dead_letters->kept());
  }
  for (const auto& [topic_id, progress] : group.progress) {
    const Topic& topic = state_.topics().at(topic_id);
    auto& subscription = *shown.add_subscriptions();
    subscription.set_topic(topic.name);
    subscription.set_backlog(progress.backlog());
    subscription.set_blocking(progress.blocking());
    subscription.set_retrying(progress.retries.size() - subscription.blocking());
    *subscription.mutable_tags() = progress.terms.tags();
    *subscription.mutable_selectors() = progress.terms.selectors();
    subscription.set_filters_differ(filters_.differ(group.name, topic.name));
    subscription.set_consumers(static_cast<std::uint32_t>(dispatcher_.consumers(group, topic_id)));
    if (const Subscription* readers = dispatcher_.subscription(topic_id, group.id))
      subscription.set_in_flight(readers->held().size());
  }
  return shown;
}

wire::Groups Admin::list_groups(std::string_view after) const {
  return page_of<wire::Groups>(state_.groups().all(), after, [&](const auto& name) { return show_group(name); });
}

void Admin::delete_group(std::string_view name) {
  const Group& group = catalog_.existing_group(name);
  if (dispatcher_.kind_in(group)) {
    throw Refusal(wire::Refusal::CONFLICT, fmt::format("group {} has consumers; stop them first", name));
  }
  catalog_.delete_group(group);
}

wire::Transactions::Transaction Admin::show_transaction(TxnId id) const {
  const Outcome outcome = state_.transactions().outcome(id);
  if (outcome.state == TxnState::not_stored) {
    throw Refusal(wire::Refusal::NOT_FOUND, fmt::format("there is no transaction {}", id.text()));
  }
  wire::Transactions::Transaction shown;
  id.copy_to(*shown.mutable_id());
  shown.set_state(static_cast<wire::TransactionState>(outcome.state));
  shown.set_messages(outcome.messages);
  shown.set_checks(std::max(outcome.checks, check_back_.checks(id)));
  shown.set_prepared_at(unix_ms(outcome.prepared_at));
  shown.set_decided_at(unix_ms(outcome.decided_at));
  shown.set_decider(static_cast<wire::Decider>(outcome.decider));
  shown.set_stuck(check_back_.is_stuck(id));
  if (const HeldTxn* txn = state_.transactions().held(id)) {
    shown.set_group(txn->group);
    shown.set_checker(txn->checker);
    shown.set_checkers(static_cast<std::uint32_t>(check_back_.checkers_of(*txn)));
    std::set<std::string_view> seen;
    for (const Half& half : txn->messages) {
      if (!half.is_withdrawal() && seen.insert(half.topic).second) shown.add_topics(half.topic);
    }
  }
  return shown;
}

wire::Transactions Admin::list_open_transactions(TxnId after) const {
  return page_of<wire::Transactions>(state_.transactions().open(), after,
                                     [&](TxnId id) { return show_transaction(id); });
}

wire::TransactionIds Admin::filter_undecided(const wire::TransactionIds& asked) const {
  wire::TransactionIds undecided;
  for (const auto& id : asked.ids()) {
    // The marker of a transaction that a restored broker has lost is the only trace of it.
    if (state_.is_held() || state_.transactions().held(TxnId::from(id)) != nullptr) *undecided.add_ids() = id;
  }
  return undecided;
}

Time Admin::oldest_unsettled(std::string_view group_name) const {
  const Group* group = state_.groups().find(group_name);
  // A group that has not subscribed yet will start at the oldest message.
  if (group == nullptr || group->progress.empty()) return {};

  // A dead letter may have taken effect and only lost its acknowledgement, and it can be redriven at any time.
  const Topic* letters = state_.topics().find(dead_letter_topic_of(group_name));
  Time oldest = kNever;
  bool loading = false;
  for (const auto& [topic, progress] : group->progress) {
    for (const Queue& queue : state_.topics().at(topic).queues) {
      Address floor = progress.first_unsettled(queue.begin());
      if (letters != nullptr) floor = letters->origins.addresses().first_present_from(queue.begin(), floor);
      if (floor == queue.end()) continue;
      const auto time = time_index_.stamp_of(floor);
      oldest = std::min(oldest, time.value_or(kNever));
      loading = loading || !time;
    }
  }
  if (loading) throw NotLoaded();
  return oldest;
}

}  // namespace halfmq::broker
