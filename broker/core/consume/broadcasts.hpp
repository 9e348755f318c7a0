#pragma once

#include <map>
#include <string>

#include "broker/core/common/host.hpp"
#include "broker/core/common/timers.hpp"
#include "broker/state/tables/groups.hpp"

namespace halfmq::broker {

// Each broadcast consumer has a group of its own. This class finds those whose consumer has gone for good, so that they
// can be deleted. It ignores all other groups.
class Broadcasts {
 public:
  // How long a consumer has to come back, after a lost connection or a restart of the broker.
  static constexpr Duration kGrace = std::chrono::hours(1);

  Broadcasts(const Groups& groups, const Host& host) : groups_(groups), host_(host) {
    for (const auto& [name, group] : groups.all()) expect(group);
  }

  // Starts the grace period of a new group, in case its consumer never joins it.
  void expect(const Group& group) {
    if (group.broadcast_of.empty() || tenancies_.contains(group.name)) return;
    tenancies_[group.name].timer = timers_.start(host_.now() + kGrace, group.name);
  }

  void joined(const Group& group) {
    if (group.broadcast_of.empty()) return;
    Tenancy& tenancy = tenancies_[group.name];
    ++tenancy.connections;
    tenancy.timer = {};
  }

  void left(const Group& group, bool for_good) {
    if (group.broadcast_of.empty()) return;
    Tenancy& tenancy = tenancies_.at(group.name);
    if (--tenancy.connections == 0)
      tenancy.timer = timers_.start(host_.now() + (for_good ? Duration{} : kGrace), group.name);
  }

  // Returns an abandoned group and stops tracking it. Null if there is none.
  [[nodiscard]] const Group* take_abandoned() {
    while (const auto name = timers_.due(host_.now())) {
      tenancies_.erase(*name);
      const Group* group = groups_.find(*name);
      if (group != nullptr && !group->broadcast_of.empty()) return group;
    }
    return nullptr;
  }
  [[nodiscard]] Time next_deadline() const { return timers_.next(); }

 private:
  struct Tenancy {
    int connections = 0;  // After a reconnect, the old connection may linger.
    Timers<std::string>::Timer timer;
  };

  const Groups& groups_;
  const Host& host_;
  Timers<std::string> timers_;
  std::map<std::string, Tenancy> tenancies_;
};

}  // namespace halfmq::broker
