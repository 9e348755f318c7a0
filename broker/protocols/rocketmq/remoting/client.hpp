#pragma once

#include <functional>
#include <optional>
#include <string>

#include "broker/access/caller.hpp"
#include "broker/protocols/rocketmq/common/gateway.hpp"
#include "broker/protocols/rocketmq/remoting/lookup.hpp"
#include "broker/protocols/rocketmq/remoting/pops.hpp"
#include "broker/protocols/rocketmq/remoting/pulls.hpp"

namespace halfmq::broker::rocketmq {

// All that one connection has registered with the core.
class Client {
 public:
  // `changed` and `has_room` are as for Pulls.
  Client(Core& core, Gateway& gateway, HostAddress peer, Replies output, const std::function<void()>& changed,
         const std::function<bool()>& has_room)
      : address(std::move(peer)),
        replies(std::move(output)),
        checkers(core.produce().check_back, kRemotingChecker, has_room, std::bind_front(&Replies::check, &replies)),
        presence{.address = address.address, .checkers = &checkers},
        consuming(core.pull(), gateway.members, presence, replies),
        pulls(core.pull(), consuming, replies, changed, has_room),
        pops(core, replies, changed, has_room),
        clients_(gateway.clients),
        host_(core.pull().host) {
    presence.call = [this, has_room](ClientCall call) {
      if (has_room()) return replies.call(std::move(call));
      call.then({Status::error, "that client has too much unread"});
    };
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() = default;

  // Lets tools and repliers find the client under this id.
  void identify(const std::string& id, const Request& request, const Caller& caller) {
    presence.id = wire::utf8_or_printable(id.substr(0, wire::kKiB));
    presence.language = request.language;
    presence.version = request.version;
    presence.heard_at = host_.wall_time();
    listing_ = clients_.add(presence, caller.name());
  }

  HostAddress address;
  Replies replies;
  Checkers checkers;
  Presence presence;
  Consuming consuming;
  Pulls pulls;
  Pops pops;
  KeySearch key_search;  // How far the current request has come, if it is a search by key.

 private:
  Clients& clients_;
  const Host& host_;
  Registration listing_;
};

// One request that is being served.
struct Call {
  const Request& request;
  Caller& caller;
  Client& client;
  std::string audit_line;  // Serving the request sets this.
};

}  // namespace halfmq::broker::rocketmq
