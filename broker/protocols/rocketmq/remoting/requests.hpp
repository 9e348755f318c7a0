// The requests of the remoting protocol. Each is one case in requests.cpp, which states the right that it needs, calls
// its handler, and gives its audit line if it has one.
#pragma once

#include <optional>
#include <string>

#include "broker/access/caller.hpp"
#include "broker/core/core.hpp"
#include "broker/protocols/rocketmq/remoting/checkers.hpp"
#include "broker/protocols/rocketmq/remoting/pulls.hpp"
#include "broker/protocols/rocketmq/remoting/send_handler.hpp"

namespace halfmq::broker::rocketmq {

// What all connections share. It must outlive their sessions, and must not outlive the core.
struct Gateway {
  explicit Gateway(Core& core) : send_handler(core.produce()) {}

  SendHandler send_handler;
  Members members;
};

// All that one connection has registered with the core.
struct Client {
  // `changed` and `has_room` are as for Pulls.
  Client(Core& core, Gateway& gateway, HostAddress peer, Replies output, const std::function<void()>& changed,
         const std::function<bool()>& has_room)
      : address(std::move(peer)),
        replies(std::move(output)),
        checkers(core.produce().check_back, replies, has_room),
        consuming(core.pull(), gateway.members, replies),
        pulls(core.pull(), consuming, replies, changed, has_room) {}
  HostAddress address;
  std::string id;  // From its last heartbeat.
  Replies replies;
  Checkers checkers;
  Consuming consuming;
  Pulls pulls;
};

struct Call {
  const Request& request;
  Caller& caller;
  Client& client;
  std::string audit_line;  // Serving the request sets this.
};

// Serves one request. Returns nothing if it is answered later. May throw a RemotingError, a Refusal or NotLoaded.
[[nodiscard]] std::optional<Answer> serve(Core& core, Gateway& gateway, Call& call);

}  // namespace halfmq::broker::rocketmq
