#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker/state/base/address_set.hpp"
#include "broker/state/base/types.hpp"
#include "broker/state/tables/topics.hpp"
#include "proto/record.pb.h"

namespace halfmq::broker {

// A message that has failed, and is not settled.
struct Retry {
  std::uint32_t attempts = 0;
  Time due = kNever;
  // If set, the message is never due, and blocks its ordering key until this dead letter is redriven or purged.
  Address dead_letter{};

  [[nodiscard]] bool blocks() const { return dead_letter != Address{}; }
};

// A group's progress in one topic.
//
// A message that is gone from the topic counts as settled, whether or not `settled` has its address. The ranges of
// `settled` and `skipped` run on across such addresses, so that the topic's gaps are not repeated in every group.
struct Progress {
  const Topic* topic = nullptr;
  record::Terms terms;
  AddressSet settled;  // Acknowledged, filtered out, dead-lettered or skipped.
  AddressSet skipped;
  std::map<Address, Retry> retries;
  AddressSet aside;  // Unsettled messages that committing an offset does not settle.
  // The queues in which an operator has moved the group's offset, until a consumer has learnt the new offset.
  std::set<QueueNumber> moved_queues;

  [[nodiscard]] const Retry* retry_of(Address address) const {
    const auto found = retries.find(address);
    return found == retries.end() ? nullptr : &found->second;
  }
  [[nodiscard]] std::uint32_t failed_attempts(Address address) const {
    const Retry* retry = retry_of(address);
    return retry == nullptr ? 0 : retry->attempts;
  }
  [[nodiscard]] std::uint64_t blocking() const;
  [[nodiscard]] std::uint64_t backlog() const;
  // The part of the backlog that is between two addresses of one queue.
  [[nodiscard]] std::uint64_t backlog(Address first, Address end) const;
  [[nodiscard]] bool is_settled(Address address) const {
    return settled.contains(address) || topic->gone.contains(address);
  }
  [[nodiscard]] Address first_unsettled(Address from) const { return first_in_neither(settled, topic->gone, from); }
  // The first address from `from` on that is neither settled nor set aside. From the beginning of a queue, that is the
  // group's offset in it.
  [[nodiscard]] Address first_open(Address from) const;

  void settle(Address address);
  void set_aside(Address address);
  // In these three, `first` and `end` must be in the same queue. Reopened messages start again at their first attempt.
  void commit(Address first, Address end);
  void skip(Address first, Address end, bool keep_aside);
  void reopen(Address first, Address end);
  // Drops the bookkeeping for the messages between these addresses that are gone from the topic.
  void forget_gone(Address first, Address end);
};

struct Group {
  GroupId id{};
  std::string name;
  wire::GroupSettings settings;
  std::string broadcast_of;  // If this group serves a single broadcast consumer: the group that the consumer named.
  bool has_locks = false;    // Some of its consumers may believe that they have locked a queue.
  std::map<TopicId, Progress> progress;
  mutable std::string encoded;

  [[nodiscard]] const Progress* progress_in(TopicId topic) const {
    const auto found = progress.find(topic);
    return found == progress.end() ? nullptr : &found->second;
  }
};

void encode_group(const Group& group, record::Snapshot& snapshot);

// The durable state of the consumer groups. A reference to a group is valid until the group is removed.
class Groups {
 public:
  using ByName = std::map<std::string, Group, std::less<>>;

  [[nodiscard]] const ByName& all() const { return by_name_; }
  [[nodiscard]] const Group* find(std::string_view name) const;
  [[nodiscard]] const Group* find(GroupId id) const;
  [[nodiscard]] std::size_t subscriptions() const { return readers_.size(); }
  [[nodiscard]] std::vector<const Group*> readers_of(TopicId topic) const;

  void add(const record::Group& group, const Topics& topics);
  void set_has_locks(GroupId id, bool has_locks) { changing(id).has_locks = has_locks; }
  void configure(GroupId id, const wire::GroupSettings& settings) { changing(id).settings = settings; }
  void renumber(GroupId id, GroupId new_id);
  void remove(GroupId id);

  Progress& subscribe(GroupId id, const Topic& topic);
  void unsubscribe(GroupId id, TopicId topic);
  // Tells every group that reads the topic that some messages between these addresses are gone.
  void forget(TopicId topic, Address first, Address end);
  void forget_topic(TopicId topic);
  [[nodiscard]] Progress& progress(GroupId id, TopicId topic) { return changing(id).progress.at(topic); }

  // Appends to an encoded record::Snapshot.
  void add_to_snapshot(std::string& encoded) const { snapshot_cache_.append_all(by_name_, encoded); }
  void encode_ahead() const { snapshot_cache_.catch_up(by_name_); }

 private:
  // Every change of a group goes through this or through `snapshot_cache_`.
  [[nodiscard]] Group& changing(GroupId id) { return snapshot_cache_.changing(*by_id_.at(id)); }

  ByName by_name_;
  SnapshotCache<Group, encode_group> snapshot_cache_;
  std::map<GroupId, Group*> by_id_;
  std::map<std::pair<TopicId, std::string_view>, Group*> readers_;
};

}  // namespace halfmq::broker
