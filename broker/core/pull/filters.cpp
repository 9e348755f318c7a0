#include "broker/core/pull/filters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "broker/core/consume/pullers.hpp"
#include "proto/text.hpp"

namespace halfmq::broker {

namespace {

// For this long after a change of filter, a member that has reconnected may still have the old one.
constexpr Duration kChangeover = std::chrono::minutes(5);

}  // namespace

bool covers(const record::Terms& wide, const record::Terms& narrow) {
  return wide.tags().empty() || (!narrow.tags().empty() && std::ranges::includes(wide.tags(), narrow.tags()));
}

Filters::Filters(Host& host) : host_(host), all_back_at_(host.now() + Pullers::kTimeToReturn) {}

Registration Filters::want(const std::string& group, const std::string& topic, const record::Terms& filter) {
  const auto wishes = wishes_.try_emplace({group, topic}).first;
  const auto [wish, is_new] = wishes->second.try_emplace({filter.tags().begin(), filter.tags().end()});
  ++wish->second;
  if (is_new && wishes->second.size() > 1) {
    host_.warn(
        fmt::format("the consumers of group {} have different filters for topic {}; a queue stops at a message that "
                    "only another of them wants, until it has that owner or the filters agree",
                    wire::in_quotes(group), wire::in_quotes(topic)));
  }
  return {nullptr, [this, wishes, entry = wish](void*) {
            if (--entry->second == 0) wishes->second.erase(entry);
            if (wishes->second.empty()) wishes_.erase(wishes);
          }};
}

record::Terms Filters::of_group(const Group& group, const Progress& progress, const record::Terms& own) const {
  record::Terms wanted = own;
  const auto add = [&](const auto& tags) {
    if (std::ranges::equal(tags, own.tags())) return;
    wanted.set_filters_differ(true);
    if (tags.empty() || wanted.tags().empty()) return wanted.clear_tags();
    std::set<std::string> both(tags.begin(), tags.end());
    both.insert(wanted.tags().begin(), wanted.tags().end());
    wanted.mutable_tags()->Assign(both.begin(), both.end());
  };
  if (const auto wishes = wishes_.find({group.name, progress.topic->name}); wishes != wishes_.end()) {
    for (const auto& [tags, members] : wishes->second) add(tags);
  }
  if (progress.terms.filters_differ() && host_.now() < all_back_at_) {
    add(progress.terms.tags());
    wanted.set_filters_differ(true);
  }
  return wanted;
}

bool Filters::is_agreed(const Group& group, const Progress& progress) const {
  return !of_group(group, progress, progress.terms).filters_differ() &&
         host_.wall_time() >= time_at(progress.terms.filter_changed_at()) + kChangeover;
}

bool Filters::differ(const std::string& group, const std::string& topic) const {
  const auto wishes = wishes_.find({group, topic});
  return wishes != wishes_.end() && wishes->second.size() > 1;
}

std::size_t Filters::mismatches() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(wishes_, [](const auto& wishes) { return wishes.second.size() > 1; }));
}

}  // namespace halfmq::broker
