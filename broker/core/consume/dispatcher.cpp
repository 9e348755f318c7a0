#include "broker/core/consume/dispatcher.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {

namespace {

// All members must have the same filter, or one would skip messages that another wants.
void refuse_other_filter(const Group& group, const Topic& topic, const wire::Subscribe::Source& source) {
  const Progress* progress = group.progress_in(topic.id());
  if (progress == nullptr || is_same_filter(progress->terms, filter_of(source))) return;
  throw Refusal(wire::Refusal::CONFLICT,
                fmt::format("group {} reads topic {} with another filter ({}); change it with 'halfmq group filter', "
                            "or use another group",
                            group.name, topic.name, describe_filter(progress->terms)));
}

}  // namespace

GroupId Dispatcher::join(Recipient& recipient, const wire::Subscribe& request) {
  if (members_.contains(&recipient)) throw Refusal(wire::Refusal::CONFLICT, "this connection is already subscribed");
  refuse_if(wire::check_subscribe(request));
  for (const auto& source : request.sources()) catalog_.require_usable(filter_of(source));
  std::vector<const Topic*> topics;
  for (const auto& source : request.sources()) topics.push_back(&catalog_.topic_to_read(source.topic()));
  const Group& group = catalog_.group_to_join(request);
  broadcasts_.expect(group);
  require_kind(group, Kind::member);
  auto topic = topics.begin();
  for (const auto& source : request.sources()) refuse_other_filter(group, **topic++, source);
  topic = topics.begin();
  for (const auto& source : request.sources()) {
    record::Terms terms = filter_of(source);
    terms.set_dedup_window_ms(std::min(request.dedup_window_ms(), to_millis(std::chrono::years(100))));
    catalog_.subscribe(group, **topic++, terms, time_at(request.start()));
  }

  Member& member = members_[&recipient] = {.recipient = &recipient,
                                           .consumer = ConsumerId{request.consumer()},
                                           .group = &group,
                                           .credit = request.credit(),
                                           .concurrency = request.concurrency(),
                                           .lease = millis(request.lease_ms())};
  assign(member, topics);
  renew(recipient);
  broadcasts_.joined(group);
  return group.id;
}

void Dispatcher::join_on_demand(Recipient& pool, const Group& group, const Topic& topic, std::uint32_t credit) {
  assign(members_[&pool] = {.recipient = &pool, .group = &group, .credit = credit, .is_on_demand = true}, {&topic});
}

void Dispatcher::assign(Member& member, const std::vector<const Topic*>& topics) {
  const Group& group = *member.group;
  member.assignments.resize(topics.size());
  for (std::uint32_t source = 0; source < topics.size(); ++source) {
    Subscription& subscription =
        subscriptions_.try_emplace({topics[source]->id(), group.id}, state_.topics(), matcher_, *topics[source], group)
            .first->second;
    epochs_.of(group, subscription.id.first).moved();
    subscription.assignments.push_back(&(member.assignments[source] = {&member, &subscription, source}));
  }
  offer_room(member);
}

void Dispatcher::renew(Recipient& recipient) {
  if (const auto member = members_.find(&recipient); member != members_.end()) {
    member->second.lease_timer = leases_.start(host_.now() + member->second.lease, &recipient);
  }
}

void Dispatcher::renew_all() {
  for (const auto& [recipient, member] : members_) {
    if (!member.is_on_demand) renew(*recipient);
  }
}

void Dispatcher::set_credit(Recipient& recipient, std::uint32_t credit) {
  if (const auto member = members_.find(&recipient); member != members_.end()) {
    member->second.credit = std::min(credit, wire::kMaxCredit);
    offer_room(member->second);
  }
}

void Dispatcher::resume(Recipient& recipient) {
  if (const auto member = members_.find(&recipient); member != members_.end()) offer_room(member->second);
}

void Dispatcher::leave(Recipient& recipient, Parting parting) {
  const auto node = members_.extract(&recipient);
  if (!node) return;
  Member& member = node.mapped();

  std::vector<std::pair<Address, Hold>> held(member.held.begin(), member.held.end());
  std::ranges::sort(held, {}, [](const auto& item) { return item.second.serial; });
  const std::size_t at_work = parting == Parting::lost ? member.concurrency : 0;
  wire::Fail vanished;
  vanished.set_error("its consumer vanished");
  vanished.set_retry_after_ms(0);
  for (std::size_t rank = 0; rank < held.size(); ++rank) {
    const auto& [address, hold] = held[rank];
    rank < at_work ? record_failure(hold, address, vanished) : hold.subscription->feed.give_back(address);
  }

  for (const Assignment& assignment : member.assignments) {
    const SubscriptionId id = assignment.subscription->id;
    std::erase(assignment.subscription->assignments, &assignment);
    std::erase(assignment.subscription->turns, &assignment);
    to_serve_.insert(id);
    if (!assignment.subscription->assignments.empty()) continue;
    to_serve_.erase(id);
    subscriptions_.erase(id);
  }
  broadcasts_.left(*member.group, parting == Parting::for_good);
}

void Dispatcher::evict(const Group& group, const Topic* only, const std::string& reason) {
  for (const auto& [topic, progress] : group.progress) {
    if (only != nullptr && only->id() != topic) continue;
    while (const Subscription* readers = subscription(topic, group.id)) {
      Recipient& recipient = *readers->assignments.back()->member->recipient;
      leave(recipient, Parting::sent_away);
      recipient.evicted(reason);
    }
  }
}

void Dispatcher::react_to(const Effects& effects) {
  if (effects.reopened_group) reconsider(*state_.groups().find(*effects.reopened_group));
  if (!effects.is_trimmed) return;
  for (auto& [id, subscription] : subscriptions_) subscription.feed.forget_positions();
}

void Dispatcher::reconsider(const Group& group) {
  for (const auto& [topic, progress] : group.progress) {
    const auto subscription = subscriptions_.find({topic, group.id});
    if (subscription == subscriptions_.end()) continue;
    subscription->second.feed.restart(subscription->second.held());
    to_serve_.insert(subscription->first);
  }
}

void Dispatcher::offer_room(Member& member) {
  for (Assignment& assignment : member.assignments) {
    if (!std::exchange(assignment.in_turn, true)) assignment.subscription->turns.push_back(&assignment);
    to_serve_.insert(assignment.subscription->id);
  }
}

void Dispatcher::expire_leases() {
  constexpr int kMembersPerTurn = 64;
  for (int done = 0; done < kMembersPerTurn; ++done) {
    const auto recipient = leases_.due(host_.now());
    if (!recipient) break;
    leave(**recipient, Parting::lost);
    (*recipient)->evicted("the consumer's lease expired");
  }
  for (int done = 0; done < kMembersPerTurn; ++done) {
    const Group* group = broadcasts_.take_abandoned();
    if (group == nullptr) break;
    // Nobody is left to redrive its dead letters to, and their messages are still in their topics.
    const Topic* letters = state_.topics().find(dead_letter_topic_of(group->name));
    catalog_.delete_group(*group);
    if (letters != nullptr && any_reader_of(letters->id()) == nullptr) catalog_.delete_topic(*letters);
  }
}

void Dispatcher::deliver(const std::vector<TopicId>& grown) {
  const Time now = host_.now();
  while (const auto id = retry_timers_.due(now)) {
    subscriptions_.at(*id).retry_timer = {};
    to_serve_.insert(*id);
  }
  for (const TopicId topic : grown) {
    for (auto subscription = subscriptions_.lower_bound({topic, {}});
         subscription != subscriptions_.end() && subscription->first.first == topic; ++subscription) {
      to_serve_.insert(subscription->first);
    }
  }

  // Deliver one message at a time, starting with the subscription that has waited longest, so that no topic takes all
  // of a member's credit.
  std::vector<Subscription*> serving;
  for (const SubscriptionId& id : std::exchange(to_serve_, {})) serving.push_back(&subscriptions_.at(id));
  std::ranges::sort(serving, {}, [](const Subscription* subscription) {
    return std::pair(subscription->last_served, subscription->id);
  });
  budget_ = 4 * kDuePerTurn;
  has_more_ = false;
  while (!serving.empty()) {
    std::erase_if(serving, [&](Subscription* subscription) {
      if (budget_ > 0 && deliver_one(*subscription, now)) return false;
      end_round(*subscription);
      has_more_ = budget_ <= 0;
      if (has_more_) to_serve_.insert(subscription->id);
      return true;
    });
  }
}

bool Dispatcher::deliver_one(Subscription& subscription, Time now) {
  Assignment* assignment = subscription.feed.group().settings.paused() ? nullptr : subscription.next_assignment();
  const auto delivery = assignment != nullptr ? subscription.feed.take(now, budget_) : std::nullopt;
  if (!delivery) return false;
  subscription.turns.pop_front();
  subscription.turns.push_back(assignment);
  subscription.last_served = ++delivered_;

  Member& member = *assignment->member;
  member.held[delivery->address] = {&subscription,        delivered_, delivery->attempt, delivery->entry.content.size,
                                    delivery->entry.id(), now};
  member.held_bytes += delivery->entry.content.size;
  traffic_.count(Traffic::Flow::delivered, subscription.id.first, subscription.id.second, delivery->entry.content.size,
                 now);
  member.recipient->deliver(*delivery, assignment->source);
  return true;
}

void Dispatcher::end_round(Subscription& subscription) {
  if (const auto unwanted = subscription.feed.take_unwanted(); !unwanted.empty()) {
    record::Record record;
    record.mutable_acknowledged()->set_group_id(raw(subscription.id.second));
    record.mutable_acknowledged()->set_passed_over(true);
    for (const Address address : unwanted) record.mutable_acknowledged()->add_addresses(raw(address));
    journal_.write(record);
  }

  // A subscription that is paused or has no room is served again when that changes.
  subscription.retry_timer = {};
  if (subscription.feed.group().settings.paused() || subscription.next_assignment() == nullptr) return;
  if (subscription.feed.awaits_page()) to_serve_.insert(subscription.id);
  if (subscription.feed.next_retry() != kNever)
    subscription.retry_timer = retry_timers_.start(subscription.feed.next_retry(), subscription.id);
}

Time Dispatcher::next_deadline() const {
  if (has_more_) return {};
  return std::min({leases_.next(), retry_timers_.next(), broadcasts_.next_deadline()});
}

const Subscription* Dispatcher::subscription(TopicId topic, GroupId group) const {
  const auto found = subscriptions_.find({topic, group});
  return found == subscriptions_.end() ? nullptr : &found->second;
}

std::optional<Dispatcher::Kind> Dispatcher::kind_in(const Group& group) const {
  for (const auto& [topic, progress] : group.progress) {
    if (const Subscription* readers = subscription(topic, group.id))
      return readers->assignments.front()->member->is_on_demand ? Kind::on_demand : Kind::member;
  }
  return pullers_.any_in(group) ? std::optional(Kind::puller) : std::nullopt;
}

void Dispatcher::require_kind(const Group& group, Kind kind) const {
  constexpr std::array kNames{"consumers that use HalfMQ's SDK", "RocketMQ consumers that use gRPC or POP",
                              "RocketMQ consumers that pull by offset"};
  const Kind present = group.broadcast_of.empty() ? kind_in(group).value_or(kind) : Kind::member;
  if (present == kind) return;
  throw Refusal(wire::Refusal::CONFLICT, fmt::format("group {} has {}; stop them first, or use another group",
                                                     group.name, kNames.at(raw(present))));
}

Registration Dispatcher::add_puller(const Group& group, TopicId topic) {
  require_kind(group, Kind::puller);
  return pullers_.add(group, topic);
}

std::size_t Dispatcher::consumers(const Group& group, TopicId topic) const {
  const Subscription* readers = subscription(topic, group.id);
  if (readers == nullptr) return pullers_.count(group, topic);
  std::size_t count = 0;
  for (const Assignment* assignment : readers->assignments) count += assignment->member->recipient->consumers();
  return count;
}

const Group* Dispatcher::any_reader_of(TopicId topic) const {
  if (const std::string* group = pullers_.any_reader_of(topic)) return state_.groups().find(*group);
  const auto subscription = subscriptions_.lower_bound({topic, {}});
  return subscription != subscriptions_.end() && subscription->first.first == topic ? &subscription->second.feed.group()
                                                                                    : nullptr;
}

}  // namespace halfmq::broker
