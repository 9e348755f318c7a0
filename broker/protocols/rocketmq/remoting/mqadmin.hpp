#pragma once

#include "broker/core/core.hpp"
#include "broker/protocols/rocketmq/codec/command.hpp"
#include "broker/protocols/rocketmq/remoting/members.hpp"

namespace halfmq::broker::rocketmq {

// Answers what mqadmin asks of a broker, and rejects any other request. May also throw a Refusal or NotLoaded.
[[nodiscard]] Response answer_operator(Core& core, const Members& members, const Request& request);

}  // namespace halfmq::broker::rocketmq
