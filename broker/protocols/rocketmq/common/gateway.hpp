#pragma once

#include "broker/core/core.hpp"
#include "broker/protocols/rocketmq/codec/delay_levels.hpp"
#include "broker/protocols/rocketmq/common/clients.hpp"
#include "broker/protocols/rocketmq/common/members.hpp"
#include "broker/protocols/rocketmq/common/send_handler.hpp"

namespace halfmq::broker::rocketmq {

// What the connections of both RocketMQ protocols share. It must outlive their sessions, and must not outlive the core.
struct Gateway {
  explicit Gateway(Core& core, DelayLevels levels = {})
      : delay_levels(std::move(levels)),
        send_handler(core.produce(), members),
        last_mark(to_millis(core.pull().host.now().time_since_epoch()) << 20U),
        roster(core.admin().health.use_roster([this](wire::Groups::Group& group) { members.add_to(group); })) {}

  DelayLevels delay_levels;
  Clients clients;
  Members members;
  SendHandler send_handler;
  std::uint64_t last_mark;  // Of a Demand. It starts from the clock, so that it does not repeat after a restart.
  Registration roster;
};

}  // namespace halfmq::broker::rocketmq
