#include "broker/protocols/rocketmq/remoting/mqadmin.hpp"

#include <fmt/format.h>

#include <boost/json.hpp>

#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

namespace json = boost::json;

constexpr std::int64_t kReadAndWrite = 6;

// Reads when messages became visible. It throws NotLoaded only at the end, so that the missing pages load together.
class Times {
 public:
  explicit Times(TimeIndex& time_index) : time_index_(time_index) {}

  // The time of the message before `address`, or zero if there is none.
  std::int64_t before(Address address) {
    if (offset_of(address) == 0) return 0;
    const auto time = time_index_.visible_at(Address{raw(address) - 1});
    loading_ = loading_ || !time;
    return time == kNever ? 0 : unix_ms(time.value_or(Time{}));
  }
  void require_loaded() const {
    if (loading_) throw NotLoaded();
  }

 private:
  TimeIndex& time_index_;
  bool loading_ = false;
};

Response with_body(const json::object& body) { return {.body = json::serialize(body)}; }

}  // namespace

Response describe_broker() {
  json::object table{{"brokerVersionDesc", "HalfMQ " HALFMQ_VERSION}, {"brokerActive", "true"}};
  // clusterList fails without these rates, which nothing here measures.
  for (const char* rate : {"putTps", "getTransferedTps", "getTransferredTps"}) table[rate] = "NaN";
  return with_body({{"table", table}});
}

void update_topic(AdminFace& core, const Fields& fields) {
  const std::int64_t queues = fields.number("writeQueueNums");
  if (queues != fields.number("readQueueNums") || queues < 1 || fields.number("perm", kReadAndWrite) != kReadAndWrite) {
    throw RemotingError(Status::error,
                        "a HalfMQ topic is readable and writable (perm 6), with as many queues for both");
  }
  wire::CreateTopic create;
  create.set_name(fields.text("topic"));
  create.set_queues(static_cast<std::uint32_t>(std::min<std::int64_t>(queues, UINT32_MAX)));
  const Topic* topic = core.state.topics().find(create.name());
  topic == nullptr ? core.catalog.create_topic(create) : core.catalog.widen_topic(*topic, create.queues());
}

Response topic_status(AdminFace& core, const Fields& fields) {
  const Topic& topic = topic_named(core.state.topics(), fields.text("topic"));
  QueueTable table;
  Times times(core.time_index);
  for (std::size_t index = 0; const Queue& queue : topic.queues) {
    table.add(topic.name, index++,
              {{"minOffset", min_offset(topic, queue)},
               {"maxOffset", queue.size},
               {"lastUpdateTimestamp", times.before(queue.end())}});
  }
  times.require_loaded();
  return table.response();
}

Response group_progress(AdminFace& core, const Fields& fields) {
  const Group& group = core.catalog.existing_group(fields.text("consumerGroup"));
  const std::string only = fields.text_or_empty("topic");
  QueueTable table;
  Times times(core.time_index);
  const auto add = [&](const std::string& topic, std::size_t index, std::uint64_t end, std::uint64_t offset,
                       std::int64_t time) {
    table.add(topic, index,
              {{"brokerOffset", end}, {"consumerOffset", offset}, {"pullOffset", offset}, {"lastTimestamp", time}});
  };
  std::uint64_t set_aside = 0;
  for (const auto& [id, progress] : group.progress) {
    const Topic& topic = core.state.topics().at(id);
    if (!only.empty() && only != topic.name) continue;
    set_aside += progress.aside.size();
    for (std::size_t index = 0; const Queue& queue : topic.queues) {
      const Address offset = progress.first_open(queue.begin());
      add(topic.name, index++, queue.size, offset_of(offset), times.before(offset));
    }
  }
  if (set_aside > 0) add(retry_topic_of(group.name), 0, set_aside, 0, 0);
  times.require_loaded();
  return table.response();
}

Response show_members(const Members& members, const std::string& group) {
  const auto* found = members.of(group);
  if (found == nullptr)
    throw RemotingError(Status::group_offline,
                        fmt::format("group {} has no RocketMQ consumers", wire::in_quotes(group)));
  json::array connections;
  for (const auto& member : *found) {
    connections.push_back({{"clientId", member.client},
                           {"clientAddr", member.address},
                           {"language", member.from_go ? "GO" : "JAVA"},
                           {"version", member.version}});
  }
  const Role& role = found->back().role;
  json::object topics;
  for (const auto& [topic, subscription] : role.topics)
    topics[topic] = {{"topic", topic}, {"subString", subscription.expression}};
  return with_body({{"connectionSet", connections},
                    {"subscriptionTable", topics},
                    {"consumeType", role.style},
                    {"messageModel", role.model},
                    {"consumeFromWhere", role.start}});
}

Response list_readers(const State& state, const Fields& fields) {
  const Topic* topic = state.topics().find(fields.text("topic"));
  json::array names;
  if (topic != nullptr) {
    for (const Group* reader : state.groups().readers_of(topic->id())) names.emplace_back(reader->name);
  }
  return with_body({{"groupList", names}});
}

Response reset_offsets(AdminFace& core, Offsets& offsets, const Members& members, const Fields& fields) {
  if (fields.number("queueId", -1) >= 0) throw RemotingError(Status::error, "HalfMQ resets a whole topic, to a time");
  const auto* online = members.of(fields.text("group"));
  if (online != nullptr && online->back().role.broadcasts())
    throw RemotingError(Status::error, "broadcast consumers keep their own offsets");
  const Topic& topic = topic_named(core.state.topics(), fields.text("topic"));
  const Group& group = core.catalog.existing_group(fields.text("group"));
  const std::int64_t asked = fields.number("timestamp");
  const Time time = asked == -1 ? kNever : time_at(asked);
  std::ignore = core.time_index.first_from(topic, time);  // So that neither move has to wait for a page.
  const Progress& progress = offsets.follow(group, topic, nullptr);

  // Unless it is forced, a reset only goes back.
  wire::Seek seek;
  seek.set_group(group.name);
  seek.set_topic(topic.name);
  seek.set_time(unix_ms(time));
  seek.set_force(fields.is_true("isForce"));
  seek.set_keep_aside(true);  // To mqadmin, set-aside messages are in the retry topic, which it is not resetting.
  if (seek.force()) core.group_admin.seek(seek);
  seek.set_rewind(true);
  core.group_admin.seek(seek);

  QueueTable table;
  for (std::size_t index = 0; const Queue& queue : topic.queues) {
    table.add(topic.name, index++, json::value(offset_of(progress.first_open(queue.begin()))));
  }
  return table.response();
}

}  // namespace halfmq::broker::rocketmq
