#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/common/journal.hpp"
#include "broker/core/common/time_index.hpp"

namespace halfmq::broker {

inline constexpr std::uint32_t kDefaultQueues = 4;
inline constexpr std::uint32_t kMaxQueues = 256;
inline constexpr std::size_t kMaxTopics = 50'000;
inline constexpr std::size_t kMaxGroups = 50'000;
inline constexpr std::size_t kMaxSubscriptions = 50'000;  // Pairs of group and topic.

// A broadcast consumer has its own group, named: the requested group, this separator, the consumer's id.
inline constexpr char kBroadcastSeparator = '%';

[[nodiscard]] std::string dead_letter_topic_of(std::string_view group);

// Throws a Refusal if `count` has reached `limit`. `what` names the counted things in the error message.
void require_room(std::string_view what, std::size_t count, std::size_t limit);

// Decides which topics and groups exist. Every call may throw a Refusal.
class Catalog {
 public:
  Catalog(Journal& journal, TimeIndex& time_index)
      : journal_(journal), state_(journal.state()), time_index_(time_index) {}

  // Both calls are idempotent. If the topic or group exists with other settings, they refuse with a conflict.
  void create_topic(const wire::CreateTopic& request);
  void create_group(const wire::ConfigureGroup& request);

  void limit_topic(const wire::LimitTopic& request);

  // Adds queues until the topic has `queues` of them. Refuses to remove any.
  void widen_topic(const Topic& topic, std::uint32_t queues);

  // The topic or group must have no consumers. A group's dead letters stay.
  void delete_topic(const Topic& topic);
  void delete_group(const Group& group);

  [[nodiscard]] const Topic& existing_topic(std::string_view name) const;
  [[nodiscard]] const Group& existing_group(std::string_view name) const;

  // These create what they return on first use.
  const Topic& topic_to_send_to(std::string_view name);
  const Topic& topic_to_read(std::string_view name);
  const Group& group_to_use(const std::string& name);
  const Group& group_to_join(const wire::Subscribe& request);

  // Creates the topic even beyond kMaxTopics: the message has been accepted already and must go somewhere.
  const Topic& topic_for_stored_message(std::string_view name);

  // Refuses a filter with a selector that is wrong, or that some node of the cluster could not apply.
  void require_usable(const record::Terms& filter) const;

  // Starts tracking the group's progress in the topic from `start`, or records a new dedup window. If the group already
  // reads the topic, `terms` must have the same filter. May also throw NotLoaded.
  void subscribe(const Group& group, const Topic& topic, const record::Terms& terms, Time start = {});
  void set_filter(const Group& group, const Topic& topic, const record::Terms& filter, Time now);

 private:
  void number_queues(record::Topic& topic, std::uint32_t queues) const;
  const Topic& add_topic(std::string_view name, std::uint32_t queues);
  const Group& add_group(const std::string& name, const wire::GroupSettings& settings,
                         const std::string& broadcast_of = "");
  void require_room_for_topic() const;
  void require_room_for_queues() const;

  Journal& journal_;
  const State& state_;
  TimeIndex& time_index_;
};

}  // namespace halfmq::broker
