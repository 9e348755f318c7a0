// The requests that the broker passes on to another client. Each is answered once that client has answered, and may
// throw a RemotingError, a Refusal or NotLoaded instead.
#pragma once

#include "broker/protocols/rocketmq/remoting/client.hpp"

namespace halfmq::broker::rocketmq {

// Hands the reply to a request to the client that waits for it. A reply is not stored.
void pass_reply(const Clients& clients, Time now, const Call& call);

// Asks one consumer what it is doing.
void ask_running_info(const Members& members, const Call& call);
// Has one consumer handle the message at once. That does not change the group's progress.
void consume_directly(const Members& members, Listing message, const Call& call);
// Asks a group's consumers for the offsets that they have reached.
void ask_offsets(const Members& members, const Call& call);

}  // namespace halfmq::broker::rocketmq
