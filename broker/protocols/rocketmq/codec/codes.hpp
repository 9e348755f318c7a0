// The numbers and names of RocketMQ's remoting protocol.
#pragma once

#include <cstdint>
#include <string_view>

namespace halfmq::broker::rocketmq {

// Request codes. The name server's and the broker's do not overlap, so one port serves both.
enum class Code : std::int32_t {  // NOLINT(performance-enum-size): it holds whatever a client sends.
  send = 10,
  pull = 11,
  find_by_key = 12,
  read_offset = 14,
  store_offset = 15,
  update_topic = 17,
  runtime_info = 28,
  offset_at_time = 29,
  max_offset = 30,
  min_offset = 31,
  find_by_address = 33,
  heartbeat = 34,
  unregister = 35,
  send_back = 36,
  end_transaction = 37,
  list_members = 38,
  check_transaction = 39,  // To a client.
  members_changed = 40,    // To a client.
  lock_queues = 41,
  unlock_queues = 42,
  check_filter = 46,
  delete_setting = 102,
  route = 105,
  cluster = 106,
  update_group = 200,
  topic_status = 202,
  show_members = 203,
  list_topics = 206,
  delete_group = 207,
  group_progress = 208,
  delete_topic = 215,
  delete_route = 216,
  offsets_moved = 220,  // To a client.
  reset_offsets = 222,
  list_readers = 300,
  send_with_short_names = 310,
  send_batch = 320,
  topic_config = 351,
  lite_pull = 361,
};

enum class Status : std::uint8_t {
  ok = 0,
  error = 1,  // A send is retried after this one, and after `unavailable`.
  not_supported = 3,
  illegal_message = 13,
  unavailable = 14,
  no_permission = 16,
  no_topic = 17,
  nothing_new = 19,
  nothing_matched = 20,
  offset_moved = 21,
  not_found = 22,
  bad_subscription = 23,
  no_subscription = 24,
  group_offline = 206,
};

// Most scripts assume this cluster name. The broker's name must differ from that of a RocketMQ broker that it replaces,
// because broadcast consumers keep their offsets under it.
inline constexpr std::string_view kClusterName = "DefaultCluster";
inline constexpr std::string_view kBrokerName = "halfmq";

// A producer that finds no route for its topic uses the route of this template topic.
inline constexpr std::string_view kTemplateTopic = "TBW102";
inline constexpr std::uint32_t kTemplateQueues = 8;

// The checker that RocketMQ producers' transactions name.
inline constexpr std::string_view kCheckerName = "rocketmq";

}  // namespace halfmq::broker::rocketmq
