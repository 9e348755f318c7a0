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
  all_topic_configs = 21,
  broker_config = 26,
  runtime_info = 28,
  offset_at_time = 29,
  max_offset = 30,
  min_offset = 31,
  oldest_time = 32,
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
  all_group_configs = 201,
  topic_status = 202,
  show_members = 203,
  show_producers = 204,
  list_topics = 206,
  delete_group = 207,
  group_progress = 208,
  delete_topic = 215,
  delete_route = 216,
  offsets_moved = 220,  // To a client.
  own_offsets = 221,    // To a client.
  reset_offsets = 222,
  members_offsets = 223,
  list_cluster_topics = 224,
  list_readers = 300,
  time_spans = 303,
  list_system_topics = 304,
  list_brokers_system_topics = 305,
  running_info = 307,      // Passed on to a client.
  consume_directly = 309,  // Passed on to a client.
  send_with_short_names = 310,
  clone_offsets = 314,
  traffic = 315,
  all_progress = 317,
  name_server_config = 319,
  send_batch = 320,
  queue_entries = 321,
  reply = 324,
  reply_with_short_names = 325,
  reply_arrived = 326,  // To a client.
  all_producers = 328,
  list_groups_topics = 343,
  topic_config = 351,
  group_config = 352,
  lite_pull = 361,
  recall = 370,
  assignment = 400,
  set_consume_mode = 401,
  pop = 200050,
  acknowledge = 200051,
  change_invisible_time = 200053,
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
  no_group = 26,
  group_offline = 206,
  lease_lost = 208,
  nothing_popped = 210,
};

// Most scripts assume this cluster name. The broker's name must differ from that of a RocketMQ broker that it replaces,
// because broadcast consumers keep their offsets under it.
inline constexpr std::string_view kOurCluster = "DefaultCluster";
inline constexpr std::string_view kOurBroker = "halfmq";

inline constexpr std::string_view kOurRegion = "DefaultRegion";
// The version of RocketMQ that HalfMQ answers as, 5.3.3. Clients enable features by it.
inline constexpr std::int32_t kOurVersion = 479;

// A producer that finds no route for its topic uses the route of this template topic.
inline constexpr std::string_view kTemplateTopic = "TBW102";
inline constexpr std::uint32_t kTemplateQueues = 8;

inline constexpr std::int64_t kDefaultRetries = 16;
inline constexpr std::int64_t kReadAndWrite = 6;  // A topic's "perm".

// The checker that the transactions of remoting producers name.
inline constexpr std::string_view kRemotingChecker = "rocketmq";

}  // namespace halfmq::broker::rocketmq
