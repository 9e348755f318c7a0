#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker/core/common/host.hpp"
#include "broker/state/tables/groups.hpp"

namespace halfmq::broker {

// Tracks which tags the live pull consumers of a group want. Each brings its own filter. During a rolling deploy the
// filters differ, and the group must then skip only what none of its consumers wants.
class Filters {
 public:
  explicit Filters(Host& host);

  // A member wants these tags for as long as the result lives.
  [[nodiscard]] Registration want(const std::string& group, const std::string& topic, const record::Terms& filter);
  // What the group as a whole wants, given one more member's filter.
  [[nodiscard]] record::Terms of_group(const Group& group, const Progress& progress, const record::Terms& own) const;
  // Whether a member whose filter is not known yet can be taken to have the group's.
  [[nodiscard]] bool is_agreed(const Group& group, const Progress& progress) const;

  [[nodiscard]] bool differ(const std::string& group, const std::string& topic) const;
  // The number of group and topic pairs in which the members' filters differ.
  [[nodiscard]] std::size_t mismatches() const;

 private:
  using Tags = std::vector<std::string>;       // Sorted. Empty means all tags.
  using Wishes = std::map<Tags, std::size_t>;  // How many members have each filter.

  Host& host_;
  Time all_back_at_;  // Until then, members from before a restart may not have been heard from.
  std::map<std::pair<std::string, std::string>, Wishes> wishes_;
};

// Whether the first filter takes every tag that the second takes.
[[nodiscard]] bool covers(const record::Terms& wide, const record::Terms& narrow);

}  // namespace halfmq::broker
