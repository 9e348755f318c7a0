#pragma once

#include "broker/core/common/catalog.hpp"
#include "broker/core/common/time_index.hpp"
#include "broker/core/consume/dispatcher.hpp"

namespace halfmq::broker {

// Changes a group's settings, offsets and filter for an operator, even while the group has consumers. Every call may
// throw a Refusal.
class GroupAdmin {
 public:
  // Assumed for a group whose consumers have not said for how long they recognise a duplicate.
  static constexpr Duration kDefaultDedupWindow = std::chrono::days(7);

  GroupAdmin(Journal& journal, Catalog& catalog, Dispatcher& dispatcher, TimeIndex& time_index, const Host& host)
      : journal_(journal),
        state_(journal.state()),
        catalog_(catalog),
        dispatcher_(dispatcher),
        time_index_(time_index),
        host_(host) {}

  // Changes the settings of the group, and of its broadcast consumers' groups.
  void update(const wire::ConfigureGroup& request);

  // Skips or rewinds the group to a time. Returns how many messages it settled or reopened. May also throw NotLoaded.
  std::uint64_t seek(const wire::Seek& request);
  // What that seek would do now. Given the time in the answer, a skip spares the messages that arrive in between.
  [[nodiscard]] wire::Moved count_seek(wire::Seek request);

  // Moves the group's offset in one queue forward or back. Messages before `offset` that are set aside stay so.
  void set_offset(const Group& group, const Progress& progress, const Queue& queue, Address offset);
  // Consumers that have the old filter are refused from then on.
  void set_filter(const wire::SetFilter& request);

  // Forgets the group's progress in one topic.
  void leave_topic(const wire::GroupAndTopic& request);

 private:
  struct Plan {
    const Topic* only = nullptr;
    std::vector<Address> targets;  // One in each queue.
    std::uint64_t messages = 0;
  };

  [[nodiscard]] Plan plan(const wire::Seek& request);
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
