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

Filters::Filters(Host& host) : host_(host), all_back_at_(host.now() + Pullers::kTimeToReturn) {}

Registration Filters::want(const std::string& group, const std::string& topic, const record::Terms& filter) {
  const auto wishes = wishes_.try_emplace({group, topic}).first;
  const auto [wish, is_new] = wishes->second.try_emplace(filter.SerializeAsString(), Wish{filter});
  ++wish->second.members;
  if (is_new && wishes->second.size() > 1) {
    host_.warn(
        fmt::format("the consumers of group {} have different filters for topic {}; a message that only one of them "
                    "wants waits for that one, and can hold up the others",
                    wire::in_quotes(group), wire::in_quotes(topic)));
  }
  return {nullptr, [this, wishes, entry = wish](void*) {
            if (--entry->second.members == 0) wishes->second.erase(entry);
            if (wishes->second.empty()) wishes_.erase(wishes);
          }};
}

void Filters::keep_for_return(const std::string& group, const std::string& topic, Registration wish) {
  if (differ(group, topic)) kept_.emplace_back(host_.now() + Pullers::kTimeToReturn, std::move(wish));
}

void Filters::expire() {
  while (!kept_.empty() && kept_.front().first <= host_.now()) kept_.pop_front();
}

record::Terms Filters::of_group(const Group& group, const Progress& progress, const record::Terms& own) const {
  record::Terms wanted = own;
  const auto add = [&](const record::Terms& other) {
    if (is_same_filter(own, other)) return;
    wanted.set_filters_differ(true);
    widen(wanted, other);
  };
  if (const auto wishes = wishes_.find({group.name, progress.topic->name}); wishes != wishes_.end()) {
    for (const auto& [encoded, wish] : wishes->second) add(wish.filter);
  }
  if (progress.terms.filters_differ() && host_.now() < all_back_at_) {
    add(progress.terms);
    wanted.set_filters_differ(true);
  }
  return wanted;
}

bool Filters::is_agreed(const Group& group, const Progress& progress) const {
  // A consumer checks the tags of what it gets, but not a selector.
  return progress.terms.selectors().empty() && !of_group(group, progress, progress.terms).filters_differ() &&
         host_.wall_time() >= time_at(progress.terms.filter_changed_at()) + kChangeover;
}

std::size_t Filters::count(const std::string& group, const std::string& topic) const {
  const auto wishes = wishes_.find({group, topic});
  return wishes != wishes_.end() ? wishes->second.size() : 0;
}

std::size_t Filters::mismatches() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(wishes_, [](const auto& wishes) { return wishes.second.size() > 1; }));
}

}  // namespace halfmq::broker
