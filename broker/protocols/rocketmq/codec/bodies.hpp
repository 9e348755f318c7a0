// The JSON bodies that clients send. Each reader throws a RemotingError if the body is not of that shape.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/protocols/rocketmq/codec/command.hpp"
#include "proto/record.pb.h"

namespace halfmq::broker::rocketmq {

struct Subscription {
  std::string expression;
  bool by_tag = true;           // False for an SQL92 filter.
  bool is_placeholder = false;  // Java's plain pull consumer names its topics with *, and has its filter in each pull.

  friend bool operator==(const Subscription&, const Subscription&) = default;
};

// Parses a tag expression such as "a || b" into sorted tags. "*" gives no tags, which matches every message.
[[nodiscard]] record::Terms tags_in(std::string_view expression);
// The filter to apply for a remoting client. It checks tags again itself, so too many of them mean no filter.
[[nodiscard]] record::Terms filter_of(const Subscription& subscription);
[[nodiscard]] Subscription subscription_of(std::string expression, std::string_view type);

// How a client consumes in one group, in the protocol's own words.
struct Role {
  std::string model;
  std::string style;
  std::string start;
  std::map<std::string, Subscription, std::less<>> topics;

  [[nodiscard]] bool broadcasts() const { return model == "BROADCASTING"; }
  [[nodiscard]] bool is_pushed_to() const { return style == "CONSUME_PASSIVELY"; }
  [[nodiscard]] bool starts_at_a_time() const { return start == "CONSUME_FROM_TIMESTAMP"; }

  friend bool operator==(const Role&, const Role&) = default;
};

// A client's id, and all the groups that it produces or consumes in.
struct Heartbeat {
  std::string client;
  std::set<std::string> producer_groups;
  std::map<std::string, Role> roles;
};
[[nodiscard]] Heartbeat read_heartbeat(std::string_view body);

struct QueueName {
  std::string topic;
  std::int64_t index = 0;

  [[nodiscard]] std::string json() const;
  friend auto operator<=>(const QueueName&, const QueueName&) = default;
};

struct LockRequest {
  std::string group;
  std::string client;
  std::vector<QueueName> queues;
};
[[nodiscard]] LockRequest read_lock_request(std::string_view body);

[[nodiscard]] wire::ConfigureGroup read_group_settings(std::string_view body);

// The subscription that a consumer asks the broker to check.
[[nodiscard]] Subscription read_subscription(std::string_view body);

// A request for an assignment of queues, or to set the mode in which they are read.
struct AssignmentRequest {
  std::string group;
  std::string topic;
  std::string mode;
};
[[nodiscard]] AssignmentRequest read_assignment_request(std::string_view body);

}  // namespace halfmq::broker::rocketmq
