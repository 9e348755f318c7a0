#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "broker/core/common/host.hpp"
#include "broker/core/filter/filter.hpp"
#include "broker/state/tables/groups.hpp"

namespace halfmq::broker {

// Tracks what the live RocketMQ consumers of a group want. Each brings its own filter. During a rolling deploy the
// filters differ, and the group must then skip only what none of its consumers wants.
class Filters {
 public:
  // Beyond this many different filters for one topic, a consumer on demand is refused.
  static constexpr std::size_t kMaxDiffering = 32;

  explicit Filters(Host& host);

  // A member has this filter for as long as the result lives.
  [[nodiscard]] Registration want(const std::string& group, const std::string& topic, const record::Terms& filter);
  // Takes over the wish of a member that has gone without a goodbye. Until it has had time to return, the members with
  // other filters then skip nothing that it wants.
  void keep_for_return(const std::string& group, const std::string& topic, Registration wish);
  void expire();
  [[nodiscard]] Time next_deadline() const { return kept_.empty() ? kNever : kept_.front().first; }
  // What the group as a whole wants, given one more member's filter.
  [[nodiscard]] record::Terms of_group(const Group& group, const Progress& progress, const record::Terms& own) const;
  // Whether a member whose filter is not known yet can be served meanwhile.
  [[nodiscard]] bool is_agreed(const Group& group, const Progress& progress) const;

  [[nodiscard]] std::size_t count(const std::string& group, const std::string& topic) const;
  [[nodiscard]] bool differ(const std::string& group, const std::string& topic) const {
    return count(group, topic) > 1;
  }
  // The number of group and topic pairs in which the members' filters differ.
  [[nodiscard]] std::size_t mismatches() const;

 private:
  struct Wish {
    record::Terms filter;
    std::size_t members = 0;
  };
  using Wishes = std::map<std::string, Wish>;  // By the encoded filter.

  Host& host_;
  Time all_back_at_;  // Until then, members from before a restart may not have been heard from.
  std::map<std::pair<std::string, std::string>, Wishes> wishes_;
  std::deque<std::pair<Time, Registration>> kept_;
};

}  // namespace halfmq::broker
