#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>

#include <set>

#include "broker/protocols/rocketmq/codec/bodies.hpp"
#include "broker/protocols/rocketmq/common/clients.hpp"
#include "broker/state/tables/groups.hpp"

namespace halfmq::broker::rocketmq {

// The RocketMQ consumers of each group, as they have announced themselves. Those that pull fetch this list, and divide
// the queues among themselves.
class Members {
 public:
  struct Member {
    std::string client;
    const Presence* presence = nullptr;
    Role role;
    std::function<void()> list_changed;  // Null for a member that takes messages on demand, and so has no queues.
  };

  // Adds a member until the returned registration is dropped. All members are told when one joins or leaves.
  [[nodiscard]] Registration join(const std::string& name, Member member) {
    const auto group = groups_.try_emplace(name).first;
    const auto joined = group->second.insert(group->second.end(), std::move(member));
    const auto process = processes_.emplace(process_of(joined->client), Entry{&group->first, &joined->role});
    tell(group->second);
    return {nullptr, [this, group, joined, process](void*) {
              processes_.erase(process);
              group->second.erase(joined);
              group->second.empty() ? void(groups_.erase(group)) : tell(group->second);
            }};
  }

  // Null if the group has no members.
  [[nodiscard]] const std::list<Member>* of(const std::string& name) const {
    const auto group = groups_.find(name);
    return group == groups_.end() ? nullptr : &group->second;
  }

  // Adds the group's consumers to what an operator is shown of it.
  void add_to(wire::Groups::Group& group) const;

  // The client ids among which the group's queues are to be divided, as `asker` is to see them.
  [[nodiscard]] static std::set<std::string> owners(const std::list<Member>& members, const Presence* asker);

  // Guesses whether a send comes from a message handler, since nothing in a send says so. True if the client's process,
  // under any of its ids, has a backlog to work off, and does not itself consume `topic`.
  [[nodiscard]] bool may_be_handling(std::string_view client, std::string_view topic, const Groups& groups) const;

 private:
  struct Entry {
    const std::string* group = nullptr;
    const Role* role = nullptr;
  };
  // By default, a client id is the host's address, @ and the process id. Then Java adds # and a number, and gRPC's
  // clients add another @ and more.
  static std::string_view process_of(std::string_view client) {
    return client.substr(0, std::min(client.find('#'), client.find('@', client.find('@') + 1)));
  }
  static void tell(const std::list<Member>& members) {
    for (const Member& member : members) {
      if (member.list_changed) member.list_changed();
    }
  }

  std::map<std::string, std::list<Member>> groups_;
  std::multimap<std::string, Entry, std::less<>> processes_;
};

}  // namespace halfmq::broker::rocketmq
