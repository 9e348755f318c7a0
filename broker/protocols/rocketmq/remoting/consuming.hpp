#pragma once

#include <map>
#include <memory>

#include "broker/core/admin/group_admin.hpp"
#include "broker/core/pull/puller.hpp"
#include "broker/protocols/rocketmq/common/members.hpp"
#include "broker/protocols/rocketmq/remoting/replies.hpp"

namespace halfmq::broker::rocketmq {

// The consumers on one connection: their groups, and their offsets. Every call may throw a RemotingError, a Refusal or
// NotLoaded.
class Consuming {
 public:
  Consuming(PullFace& core, Members& members, const Presence& presence, Replies& replies)
      : core_(core), members_(members), presence_(presence), replies_(replies) {}

  // Joins and leaves groups to match a heartbeat, which lists all of the client's groups. Returns the groups left.
  std::vector<std::string> take_roles(const Heartbeat& heartbeat);
  void leave(const std::string& group);

  [[nodiscard]] Response list_members(const std::string& group) const;
  [[nodiscard]] Response read_offset(const Fields& fields);
  // Serves a request that only stores an offset, whether from a consumer or from a tool.
  void store_offset(const Request& request, GroupAdmin& admin);
  // Commits a consumer's offset. False if the offset is ignored.
  bool commit(const std::string& group, const QueueName& queue, std::int64_t offset);
  // Whether the request is a tool's order to move the group. Java's consumers expect no answer to their offsets.
  [[nodiscard]] bool is_from_tool(const Request& request) const;
  // Sets aside a message that a pull has left out because it is damaged, so that no offset settles it.
  void withhold(const std::string& group, Address address);
  // Takes or gives up locks.
  [[nodiscard]] Response lock_queues(const Request& request);
  void note_pull(const std::string& group, const QueueName& queue) { part_in(group).pulled.insert(queue); }

  // The others then divide the queues without this consumer.
  void note_pop(const std::string& group);

  // Null until a heartbeat on this connection has named the group.
  [[nodiscard]] const Role* role_in(const std::string& group) const;
  // Whether the broker keeps the group's offsets in that topic, as far as it can tell.
  [[nodiscard]] bool broker_keeps_offsets(const std::string& group, const Topic& topic) const;

  [[nodiscard]] Puller& puller(const std::string& group) {
    // The name is checked before anything is kept under it.
    return part_in(parts_.contains(group) ? group : core_.catalog.group_to_use(group).name).puller;
  }

 private:
  // The connection's part in one group.
  struct Part {
    Part(PullFace& core, const std::string& group) : puller(core, group) {}

    std::optional<Role> role;
    Registration membership;
    bool pops = false;
    std::set<QueueName> pulled;
    Puller puller;
  };

  Part& part_in(const std::string& group) { return parts_.try_emplace(group, core_, group).first->second; }
  void tell_of_move(const std::string& group, const QueueName& queue);
  void announce(const std::string& group, Part& part, const Role& role);
  void take_filters(const std::string& group, Part& part, const Role& role);
  [[nodiscard]] bool has_unusable_filter(const std::string& group, std::string_view topic) const;

  PullFace& core_;
  Members& members_;
  const Presence& presence_;
  Replies& replies_;
  std::map<std::string, Part> parts_;
  std::shared_ptr<void> lifetime_ = std::make_shared<int>();  // Queue locks watch this to see the connection close.
};

}  // namespace halfmq::broker::rocketmq
