#pragma once

#include "broker/core/common/catalog.hpp"
#include "broker/core/common/time_index.hpp"
#include "broker/core/consume/dispatcher.hpp"

namespace halfmq::broker {

// What an operator changes about a group while it may have consumers. Every call may throw a Refusal.
class GroupAdmin {
 public:
  // For a group whose consumers have not said how long they recognise a repeat.
  static constexpr Duration kDefaultDedupWindow = std::chrono::days(7);

  GroupAdmin(Journal& journal, Catalog& catalog, Dispatcher& dispatcher, TimeIndex& time_index, const Host& host)
      : journal_(journal),
        state_(journal.state()),
        catalog_(catalog),
        dispatcher_(dispatcher),
        time_index_(time_index),
        host_(host) {}

  // Also for the group's broadcast consumers.
  void update(const wire::ConfigureGroup& request);

  // Returns how many messages it settled or reopened. May also throw NotLoaded.
  std::uint64_t seek(const wire::Seek& request);

  // Puts the group's offset in one queue at `offset`, either way. It leaves what is set aside before that.
  void set_offset(const Group& group, const Progress& progress, const Queue& queue, Address offset);
  // Consumers that have the old filter are refused from then on.
  void set_filter(const wire::SetFilter& request);

  // Forgets the group's progress in one topic.
  void leave_topic(const wire::GroupAndTopic& request);

 private:
  void configure(const Group& group, const wire::GroupSettings& asked);
  [[nodiscard]] const Topic& topic_of(const Group& group, std::string_view name) const;
  void refuse_past_dedup_window(const Topic& topic, const Progress& progress, const std::vector<Address>& targets);

  Journal& journal_;
  const State& state_;
  Catalog& catalog_;
  Dispatcher& dispatcher_;
  TimeIndex& time_index_;
  const Host& host_;
};

}  // namespace halfmq::broker
