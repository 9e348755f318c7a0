#include "broker/protocols/rocketmq/common/members.hpp"

#include <algorithm>

#include "broker/core/pull/filters.hpp"

namespace halfmq::broker::rocketmq {

namespace {

// Whether `wide` subscribes to all that `narrow` does, and to more of some topic that both read.
bool outdoes(const Role& wide, const Role& narrow) {
  bool takes_more = false;
  for (const auto& [topic, subscription] : narrow.topics) {
    const auto other = wide.topics.find(topic);
    if (other == wide.topics.end()) return false;
    const record::Terms mine = filter_of(subscription);
    const record::Terms theirs = filter_of(other->second);
    if (!covers(theirs, mine)) return false;
    takes_more = takes_more || !covers(mine, theirs);
  }
  return takes_more;
}

}  // namespace

void Members::add_to(wire::Groups::Group& group) const {
  const auto* all = of(group.name());
  if (all == nullptr) return;
  for (const Member& member : *all) {
    auto& shown = *group.add_members();
    shown.set_name(member.client);
    shown.set_address(member.presence->address);
  }
}

bool Members::may_be_handling(std::string_view client, std::string_view topic, const Groups& groups) const {
  bool has_backlog = false;
  const auto is_behind = [](const auto& in) { return in.second.backlog() > 0; };
  for (auto [entry, end] = processes_.equal_range(process_of(client)); entry != end; ++entry) {
    if (entry->second.role->topics.contains(topic)) return false;
    const Group* group = groups.find(*entry->second.group);
    has_backlog = has_backlog || (group != nullptr && std::ranges::any_of(group->progress, is_behind));
  }
  return has_backlog && !client.empty();
}

std::set<std::string> Members::owners(const std::list<Member>& members, const Presence* asker) {
  std::vector<const Role*> roles;
  for (const Member& member : members) {
    if (member.list_changed && std::ranges::none_of(roles, [&](const Role* role) { return *role == member.role; }))
      roles.push_back(&member.role);
  }
  // A queue would stop at the first message that its owner does not want and another member does.
  const auto is_outdone = [&](const Member& member) {
    return std::ranges::any_of(roles,
                               [&](const Role* role) { return *role != member.role && outdoes(*role, member.role); });
  };
  std::map<std::string, const Member*> newest;
  for (const Member& member : members) {
    if (member.list_changed && !is_outdone(member)) newest[member.client] = &member;
  }
  // Members with the same id would read the same queues. Only the newest finds that id in the list, since an older
  // connection may be a dead one of the same client.
  const auto own = std::ranges::find(members, asker, &Member::presence);
  std::set<std::string> clients;
  for (const auto& [client, member] : newest)
    clients.insert(own != members.end() && own->client == client && member != &*own ? client + " (another)" : client);
  return clients;
}

}  // namespace halfmq::broker::rocketmq
