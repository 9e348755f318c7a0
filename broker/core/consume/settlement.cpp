// The part of the dispatcher that decides what acknowledgements and failures mean.
#include <fmt/format.h>

#include "broker/core/consume/dispatcher.hpp"
#include "broker/state/base/refusal.hpp"

namespace halfmq::broker {

std::vector<Address> Dispatcher::acknowledge(Recipient& recipient, const wire::Acknowledge& request) {
  if (std::cmp_greater(std::max(request.addresses_size(), request.duplicates_size()), wire::kMaxCredit)) {
    throw Refusal(wire::Refusal::TOO_LARGE,
                  fmt::format("at most {} messages can be acknowledged at once", wire::kMaxCredit));
  }
  const GroupId group_id{request.group_id()};
  const Group* group = state_.groups().find(group_id);
  Member* member = member_of(recipient, group_id);
  record::Record record;
  auto& acknowledged = *record.mutable_acknowledged();
  std::vector<Address> lost;

  for (const std::uint64_t number : request.addresses()) {
    const Address address{number};
    if (const auto hold = member != nullptr ? release(*member, address) : std::nullopt) {
      hold->subscription->feed.settled(address);
      acknowledged.add_addresses(number);
      continue;
    }
    const Topic* topic = state_.topics().owner_of(address);
    const Progress* progress = group != nullptr && topic != nullptr ? group->progress_in(topic->id()) : nullptr;
    if (progress == nullptr || holder_of(group_id, address) != nullptr) {
      lost.push_back(address);
    } else if (!progress->is_settled(address)) {
      acknowledged.add_addresses(number);
      if (const auto subscription = subscriptions_.find({topic->id(), group_id});
          subscription != subscriptions_.end()) {
        subscription->second.feed.settled(address);
        to_serve_.insert(subscription->first);
      }
    }
  }

  if (!request.duplicates().empty()) {
    const std::set<std::uint64_t> duplicates(request.duplicates().begin(), request.duplicates().end());
    for (const std::uint64_t number : acknowledged.addresses()) {
      if (duplicates.contains(number)) acknowledged.add_duplicates(number);
    }
  }
  if (!acknowledged.addresses().empty()) {
    acknowledged.set_group_id(raw(group_id));
    journal_.write(record);
  }
  return lost;
}

void Dispatcher::require_held(const Acknowledgements& acknowledgements) const {
  for (const auto& some : acknowledgements) {
    for (const std::uint64_t address : some.addresses()) {
      const Member* holder = holder_of(GroupId{some.group_id()}, Address{address});
      if (holder != nullptr && holder->consumer == ConsumerId{some.consumer()}) continue;
      throw Refusal(
          wire::Refusal::LEASE_LOST,
          "the batch acknowledges a message that has meanwhile been acknowledged or taken back from its consumer");
    }
  }
}

void Dispatcher::settled_by_batch(const Acknowledgements& acknowledgements) {
  for (const auto& some : acknowledgements) {
    for (const std::uint64_t number : some.addresses()) {
      const Address address{number};
      Member* holder = holder_of(GroupId{some.group_id()}, address);
      if (const auto hold = holder != nullptr ? release(*holder, address) : std::nullopt)
        hold->subscription->feed.settled(address);
    }
  }
}

void Dispatcher::fail(Recipient& recipient, const wire::Fail& request) {
  const Address address{request.address()};
  Member* member = member_of(recipient, GroupId{request.group_id()});
  const auto hold = member != nullptr ? release(*member, address) : std::nullopt;
  if (!hold) throw Refusal(wire::Refusal::LEASE_LOST, "this consumer no longer holds the message");
  if (request.blameless()) return hold->subscription->feed.give_back(address);
  record_failure(*hold, address, request);
}

void Dispatcher::give_back(Recipient& recipient, Address address) {
  if (const auto hold = release(members_.at(&recipient), address)) hold->subscription->feed.give_back(address);
}

void Dispatcher::withhold(Recipient& recipient, Address address) {
  const auto member = members_.find(&recipient);
  const auto hold = member != members_.end() ? release(member->second, address) : std::nullopt;
  if (!hold) return;
  Feed& feed = hold->subscription->feed;
  failures_.withhold(feed.group(), feed.group().progress.at(feed.topic().id()), address, false);
  feed.give_back(address);
}

void Dispatcher::record_failure(const Hold& hold, Address address, const wire::Fail& failure) {
  Feed& feed = hold.subscription->feed;
  const Group& group = feed.group();
  if (feed.topic().gone.contains(address)) return feed.settled(address);
  const FailedAttempt attempt{&group, &feed.topic(), address, hold.attempt, failure.error(), failure.is_final()};
  const bool blocks = group.settings.dead_letter_blocks() && feed.has_lane(address) && !failure.frees_key();
  const Duration asked = millis(std::min(failure.retry_after_ms(), to_millis(wire::kMaxDelay)));
  failures_.retry_or_give_up(attempt, failure.has_retry_after_ms() ? asked : Failures::back_off_after(attempt), blocks);
  if (Failures::is_last(attempt) && !blocks) return feed.settled(address);
  feed.give_back(address);
}

std::optional<Hold> Dispatcher::release(Member& member, Address address) {
  const auto found = member.held.find(address);
  if (found == member.held.end()) return std::nullopt;
  const Hold hold = found->second;
  const bool had_room = member.has_room();
  member.held.erase(found);
  member.held_bytes -= hold.bytes;
  if (!had_room && member.has_room()) offer_room(member);
  to_serve_.insert(hold.subscription->id);
  return hold;
}

Member* Dispatcher::member_of(Recipient& recipient, GroupId group) {
  const auto member = members_.find(&recipient);
  return member != members_.end() && member->second.group->id == group ? &member->second : nullptr;
}

Member* Dispatcher::holder_of(GroupId group, Address address) const {
  const Topic* topic = state_.topics().owner_of(address);
  const Subscription* readers = topic != nullptr ? subscription(topic->id(), group) : nullptr;
  return readers != nullptr ? readers->holder_of(address) : nullptr;
}

}  // namespace halfmq::broker
