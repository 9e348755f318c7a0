#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "broker/access/caller.hpp"
#include "broker/protocols/rocketmq/common/content_reads.hpp"
#include "broker/protocols/rocketmq/common/gateway.hpp"
#include "broker/protocols/rocketmq/grpc/responses.hpp"

namespace halfmq::broker::rocketmq::grpc {

// What the handlers of one connection's calls share.
struct Context {
  Core& core;
  Gateway& gateway;
  Responses& responses;
  HostAddress broker;
  HostAddress peer;
  std::function<void()> changed;   // Asks for a poll.
  std::function<bool()> has_room;  // Whether the output can take messages.
  ContentReads reads;
};

// One producer or consumer. A client is known by its id, since several can share a connection.
struct Client {
  Client(Context& context, const Metadata& metadata, const std::string& user);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() = default;

  struct Membership {
    Role role;
    Registration registration;
  };

  std::string key;                    // Its id and its user.
  std::optional<StreamId> telemetry;  // The stream that takes its checks, while it has one.
  bool shows_check_ids = false;       // Its checker sees the transaction id of a check.
  Time heard_at;                      // By the broker's clock.
  Checkers checkers;
  Presence presence;
  Registration listing;
  std::map<std::string, Membership> groups;
};

// One message of a call that is being served.
struct Call {
  StreamId stream;
  const Metadata& metadata;
  Caller& caller;
  Client& client;
};

}  // namespace halfmq::broker::rocketmq::grpc
