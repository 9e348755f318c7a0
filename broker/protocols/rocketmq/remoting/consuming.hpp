#pragma once

#include <map>
#include <memory>

#include "broker/core/pull/cursor.hpp"
#include "broker/core/pull/retry_queue.hpp"
#include "broker/protocols/rocketmq/remoting/members.hpp"
#include "broker/protocols/rocketmq/remoting/replies.hpp"

namespace halfmq::broker::rocketmq {

// What the consumers on all connections share. None of it outlasts a restart.
struct ConsumerGroups {
  Members members;
  RetryQueues retry_queues;
};

// The consumers on one connection: their groups, and their offsets. Every call may throw a RemotingError, a Refusal or
// NotLoaded.
class Consuming {
 public:
  Consuming(Core& core, Host& host, ConsumerGroups& groups, Replies& replies)
      : core_(core), host_(host), groups_(groups), replies_(replies) {}

  // A heartbeat lists all of the client's groups. Returns those that it has left.
  std::vector<std::string> take_roles(const Heartbeat& heartbeat, const Request& request, const HostAddress& client);
  void leave(const std::string& group);

  [[nodiscard]] Response list_members(const std::string& group) const;
  [[nodiscard]] Response read_offset(const Fields& fields);
  // A request that stores an offset and does nothing else.
  void store_offset(const Request& request);
  // False if the offset is ignored.
  bool commit(const std::string& group, const QueueName& queue, std::int64_t offset);
  // Whether the request is a tool's order to move the group. Java's consumers expect no answer to their offsets.
  [[nodiscard]] bool is_from_tool(const Request& request) const;
  // Sets aside a message that a pull has left out because it is damaged, so that no offset settles it.
  void withhold(const std::string& group, Address address);
  // Takes or gives up locks.
  [[nodiscard]] Response lock_queues(const Request& request);
  // Takes the filter of a pull for the member's own, in place of its heartbeat's.
  void note_filter(const std::string& group, const std::string& topic, const record::Terms& filter);
  void note_pull(const std::string& group, const QueueName& queue) { parts_[group].pulled.insert(queue); }

  // Null until a heartbeat on this connection has named the group.
  [[nodiscard]] const Role* role_in(const std::string& group) const;
  // Whether the broker keeps the group's offsets in that topic, as far as it can tell.
  [[nodiscard]] bool keeps_offsets(const std::string& group, const Topic& topic) const;

  // These take the connection's seat in the group, and create the group on first use.
  [[nodiscard]] Cursor& cursor(const std::string& group, const Topic& topic);
  [[nodiscard]] RetryQueue& retry_queue(const std::string& group);

 private:
  struct Part {
    std::optional<Role> role;
    Registration membership;
    std::map<std::string, Registration> wishes;         // By topic.
    std::map<std::string, std::string> pulled_filters;  // Likewise.
    std::set<QueueName> pulled;
    std::map<std::string, Cursor, std::less<>> cursors;
    std::shared_ptr<RetryQueue> retries;
  };

  void tell_of_move(const std::string& group, const QueueName& queue);
  void warn_of_trouble(const std::string& group, const Role& role);

  Core& core_;
  Host& host_;
  ConsumerGroups& groups_;
  Replies& replies_;
  std::map<std::string, Part> parts_;
  std::shared_ptr<void> lifetime_ = std::make_shared<int>();  // Shows its locks that the connection has closed.
};

}  // namespace halfmq::broker::rocketmq
