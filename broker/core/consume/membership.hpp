// Who is connected to which group, and which messages they hold. None of it outlasts a restart.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <vector>

#include "broker/core/consume/feed.hpp"

namespace halfmq::broker {

// A consumer's connection, as the core sees it. It must not call back into the core.
class Recipient {
 public:
  virtual ~Recipient() = default;
  // Whether it can take a delivery now. After saying no, it must have Dispatcher::resume() called once it can.
  [[nodiscard]] virtual bool is_ready() = 0;
  // `source` is the index of the message's topic in the Subscribe request.
  virtual void deliver(const Delivery& delivery, std::uint32_t source) = 0;
  // The consumer has been removed from its group, and the messages that it held go to others.
  virtual void evicted(const std::string& reason) = 0;
  // How many consumers it stands for.
  [[nodiscard]] virtual std::size_t consumers() const { return 1; }
  // Tells an operator who it is.
  virtual void introduce(wire::Groups::Member& /*member*/) const {}
};

struct Member;
struct Subscription;
using SubscriptionId = std::pair<TopicId, GroupId>;

// Links a member to one of its subscriptions.
struct Assignment {
  Member* member = nullptr;
  Subscription* subscription = nullptr;
  std::uint32_t source = 0;
  bool in_turn = false;
};

// A message that has been delivered to a member, and that the member has not yet acknowledged or failed.
struct Hold {
  Subscription* subscription = nullptr;
  std::uint64_t serial = 0;  // Orders a member's deliveries.
  std::uint32_t attempt = 0;
  std::uint32_t bytes = 0;
  MessageId id;
  Time since;
};

// One connection's membership of a group. Its credit and its lease are shared by all its topics.
struct Member {
  static constexpr std::size_t kMaxHeldBytes = std::size_t{16} << 20U;

  Recipient* recipient = nullptr;
  ConsumerId consumer{};
  const Group* group = nullptr;
  std::uint32_t credit = 0;
  std::uint32_t concurrency = 0;
  Duration lease{};
  Timers<Recipient*>::Timer lease_timer;
  std::vector<Assignment> assignments;
  boost::unordered_flat_map<Address, Hold> held;
  std::size_t held_bytes = 0;
  bool is_on_demand = false;  // It is a LeasePool, whose consumers limit the bytes that they take.

  [[nodiscard]] bool has_room() const { return held.size() < credit && (is_on_demand || held_bytes < kMaxHeldBytes); }
};

// The members of one group that read one topic. It exists while there are any.
struct Subscription {
  Subscription(const Topics& topics, Matcher& matcher, const Topic& topic, const Group& group)
      : id(topic.id(), group.id), feed(topics, matcher, topic, group) {}

  // The member that holds the message, or null.
  [[nodiscard]] Member* holder_of(Address address) const {
    const auto assignment =
        std::ranges::find_if(assignments, [&](const Assignment* one) { return one->member->held.contains(address); });
    return assignment == assignments.end() ? nullptr : (*assignment)->member;
  }

  void for_each_hold(const auto& visit) const {
    for (const Assignment* assignment : assignments) {
      for (const auto& [address, hold] : assignment->member->held) {
        if (hold.subscription == this) visit(address, hold);
      }
    }
  }
  [[nodiscard]] std::vector<Address> held() const {
    std::vector<Address> addresses;
    for_each_hold([&](Address address, const Hold&) { addresses.push_back(address); });
    return addresses;
  }

  // The assignment of the next member in round-robin order that can take a message. Null if none can.
  [[nodiscard]] Assignment* next_assignment() {
    const auto can_take = [](const Member& member) { return member.has_room() && member.recipient->is_ready(); };
    for (; !turns.empty() && !can_take(*turns.front()->member); turns.pop_front()) turns.front()->in_turn = false;
    return turns.empty() ? nullptr : turns.front();
  }

  SubscriptionId id;
  Feed feed;
  std::vector<Assignment*> assignments;
  std::deque<Assignment*> turns;  // The round-robin order. It includes every member that has room.
  std::uint64_t last_served = 0;
  Timers<SubscriptionId>::Timer retry_timer;
};

}  // namespace halfmq::broker
