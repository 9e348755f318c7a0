#pragma once

#include <functional>
#include <string_view>

#include "broker/core/pull/face.hpp"

namespace halfmq::broker {

// Describes topics and groups to an operator: their rates, their ages, their members, and what is wrong with them.
// Every show or list call may throw a Refusal or NotLoaded. A list call returns one page, of the names after `after`.
class Health {
 public:
  using Roster = std::function<void(wire::Groups::Group&)>;

  Health(PullFace& core, Duration stuck_after) : core_(core), stuck_after_(stuck_after) {}

  [[nodiscard]] wire::Topics::Topic show_topic(std::string_view name) const;
  [[nodiscard]] wire::Topics list_topics(std::string_view after) const;
  [[nodiscard]] wire::Groups::Group show_group(std::string_view name) const;
  [[nodiscard]] wire::Groups list_groups(std::string_view after) const;

  // When the oldest unacknowledged message became visible, or kNever. Nothing while an index page is being loaded.
  [[nodiscard]] std::optional<Time> oldest_unacknowledged(const Progress& progress) const;

  // The core does not know RocketMQ's consumers by name. `roster` adds those of a group to its members.
  [[nodiscard]] Registration use_roster(Roster roster) {
    roster_ = std::move(roster);
    return {nullptr, [this](void*) { roster_ = nullptr; }};
  }

 private:
  // These set `is_loading` rather than throw, so that the index pages of a whole answer load side by side.
  [[nodiscard]] wire::Topics::Topic summarise_topic(std::string_view name, bool& is_loading) const;
  [[nodiscard]] wire::Groups::Group summarise(const Group& group, bool& is_loading) const;
  [[nodiscard]] wire::Groups::Subscription summarise(const Group& group, const Progress& progress,
                                                     bool& is_loading) const;
  [[nodiscard]] wire::Groups::Member describe(const Member& member) const;
  [[nodiscard]] wire::Trouble trouble_of(const Group& group, const wire::Groups::Subscription& shown,
                                         Time held_since) const;
  [[nodiscard]] double rate_of(Traffic::Flow flow, TopicId topic, GroupId group) const;

  PullFace& core_;
  Duration stuck_after_;
  Roster roster_;
};

}  // namespace halfmq::broker
