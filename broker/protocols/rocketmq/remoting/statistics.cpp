#include "broker/protocols/rocketmq/remoting/statistics.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/json/parse.hpp>

#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;
using Flow = Traffic::Flow;

// Reads when messages became visible. It throws NotLoaded only at the end, so that the missing pages load together.
class Times {
 public:
  explicit Times(TimeIndex& time_index) : time_index_(time_index) {}

  // The time of the first message from `address` on, or of the one before it. Zero if there is none.
  std::int64_t from(const Queue& queue, Address address) {
    const auto time = address < queue.end() ? time_index_.visible_at(address) : kNever;
    loading_ = loading_ || !time;
    return time == kNever ? 0 : unix_ms(time.value_or(Time{}));
  }
  std::int64_t before(const Queue& queue, Address address) {
    return address > queue.begin() ? from(queue, Address{raw(address) - 1}) : 0;
  }

  void require_loaded() const {
    if (loading_) throw NotLoaded();
  }

 private:
  TimeIndex& time_index_;
  bool loading_ = false;
};

// To tools, the messages that a group has set aside are those in its retry topic.
std::uint64_t retries_of(const Group* group) {
  std::uint64_t count = 0;
  if (group == nullptr) return count;
  for (const auto& [id, progress] : group->progress) count += progress.aside.size();
  return count;
}

// The group's offsets in the topic `only`, or in all topics if that is empty. Adds its lag to `backlog`.
std::string progress_of(const AdminFace& core, Times& times, const Group& group, const std::string& only,
                        std::uint64_t& backlog) {
  QueueTable table;
  double rate = 0;
  const auto add = [&](const std::string& topic, std::size_t index, std::uint64_t end, std::uint64_t offset,
                       std::int64_t time) {
    backlog += end - offset;
    table.add(topic, index,
              {{"brokerOffset", end}, {"consumerOffset", offset}, {"pullOffset", offset}, {"lastTimestamp", time}});
  };
  for (const auto& [id, progress] : group.progress) {
    const Topic& topic = *progress.topic;
    if (!only.empty() && only != topic.name) continue;
    const Meter::Reading minute = core.traffic.read(Flow::delivered, id, group.id, 1min);
    rate += minute.per_second(minute.messages);
    for (std::size_t index = 0; const Queue& queue : topic.queues) {
      const Address offset = progress.first_open(queue.begin());
      add(topic.name, index++, queue.size, offset_of(offset), times.before(queue, offset));
    }
  }
  const std::string retry_topic = retry_topic_of(group.name);
  if (only == retry_topic || (only.empty() && retries_of(&group) > 0)) add(retry_topic, 0, retries_of(&group), 0, 0);
  return fmt::format(R"({{"consumeTps":{:.3f},"offsetTable":{}}})", rate, table.rows());
}

std::int64_t oldest_message_time(AdminFace& core) {
  Times times(core.time_index);
  std::int64_t oldest = -1;
  for (const auto& [name, topic] : core.state.topics().all()) {
    for (const Queue& queue : topic.queues) {
      const std::int64_t time = times.from(queue, queue.begin());
      if (time > 0 && (oldest < 0 || time < oldest)) oldest = time;
    }
  }
  times.require_loaded();
  return oldest;
}

void add_traffic(const Traffic& traffic, json::object& table) {
  const auto add_counts = [&](Flow flow, std::string_view name, std::initializer_list<const char*> rate_names) {
    std::vector<double> rates;
    for (const Duration window : {10s, 60s, 600s}) {
      const Meter::Reading reading = traffic.read(flow, window);
      rates.push_back(reading.per_second(reading.messages));
    }
    for (const char* rate_name : rate_names) table[rate_name] = fmt::format("{:.3f}", fmt::join(rates, " "));
    table[fmt::format("{}TodayNow", name)] = std::to_string(traffic.total(flow).messages);
    table[fmt::format("{}TodayMorning", name)] = std::to_string(traffic.total_at_midnight(flow, 0));
    table[fmt::format("{}YesterdayMorning", name)] = std::to_string(traffic.total_at_midnight(flow, 1));
  };
  add_counts(Flow::stored, "msgPutTotal", {"putTps"});
  add_counts(Flow::delivered, "msgGetTotal", {"getTransferedTps", "getTransferredTps", "getFoundTps", "getTotalTps"});
  const Meter::Sum& stored = traffic.total(Flow::stored);
  table["putMessageTimesTotal"] = std::to_string(stored.messages);
  table["putMessageSizeTotal"] = std::to_string(stored.bytes);
  table["putMessageAverageSize"] = std::to_string(stored.bytes / std::max<std::uint64_t>(stored.messages, 1));
}

void add_disk(const State& state, const Space& space, json::object& table) {
  const auto volume = static_cast<double>(space.volume_bytes());
  const auto free = std::min(static_cast<double>(space.free_bytes()), volume);
  constexpr double kGiB = 1U << 30U;
  table["commitLogDirCapacity"] = fmt::format("Total : {:.1f} GiB, Free : {:.1f} GiB.", volume / kGiB, free / kGiB);
  table["commitLogDiskRatio"] = table["consumeQueueDiskRatio"] = fmt::format("{:.4f}", 1 - free / volume);
  table["commitLogMinOffset"] = std::to_string(raw(state.log_start()));
  table["commitLogMaxOffset"] = std::to_string(raw(state.log_start()) + space.log_bytes());
}

}  // namespace

Response runtime_info(AdminFace& core, const Space& space, Time now, bool shows_figures) {
  json::object table{{"brokerVersionDesc", "HalfMQ " HALFMQ_VERSION},
                     {"brokerVersion", std::to_string(kOurVersion)},
                     {"brokerActive", "true"}};
  // Tools fail without these. NaN and -1 stand for what is not measured, and 0 for a queue or a lag that does not
  // exist.
  for (const char* name : {"putTps", "getTransferedTps", "getTransferredTps", "getMissTps"})
    table[name] = "NaN NaN NaN";
  if (!shows_figures) return with_body({{"table", table}});
  for (const char* name : {"putMessageEntireTimeMax", "getMessageEntireTimeMax"}) table[name] = "-1";
  table["putMessageDistributeTime"] =
      "[<=0ms]:-1 [0~10ms]:-1 [10~50ms]:-1 [50~100ms]:-1 [100~200ms]:-1 [200~500ms]:-1 "
      "[500ms~1s]:-1 [1~2s]:-1 [2~3s]:-1 [3~4s]:-1 [4~5s]:-1 [5~10s]:-1 [10s~]:-1";
  for (const char* name :
       {"dispatchBehindBytes", "dispatchMaxBuffer", "pageCacheLockTimeMills", "remainHowManyDataToFlush",
        "remainTransientStoreBufferNumbs", "startAcceptSendRequestTimeStamp"})
    table[name] = "0";
  for (const char* pool : {"send", "pull", "query"}) {
    for (const char* figure : {"Size", "Capacity", "HeadWaitTimeMills"})
      table[fmt::format("{}ThreadPoolQueue{}", pool, figure)] = "0";
  }

  const Time start = core.traffic.started_at();
  table["bootTimestamp"] = std::to_string(unix_ms(start));
  table["runtime"] = fmt::format("[ {} seconds ]", (now - start) / 1s);
  table["earliestMessageTimeStamp"] = std::to_string(oldest_message_time(core));
  add_traffic(core.traffic, table);
  add_disk(core.state, space, table);
  return with_body({{"table", table}});
}

Response traffic(const AdminFace& core, const Fields& fields) {
  const std::map<std::string_view, Flow> flows{{"TOPIC_PUT", Flow::stored},
                                               {"GROUP_GET", Flow::delivered},
                                               {"SNDBCK_PUT", Flow::failed},
                                               {"BROKER_PUT", Flow::stored},
                                               {"BROKER_GET", Flow::delivered}};
  const std::string_view name = fields.text("statsName");
  const bool counts_bytes = name.ends_with("_SIZE");
  const auto flow = flows.find(name.substr(0, name.rfind('_')));
  if (flow == flows.end() || !(counts_bytes || name.ends_with("_NUMS")))
    throw RemotingError(Status::error, fmt::format("HalfMQ does not count {}", wire::in_quotes(name)));

  // The key is the cluster's name, a topic, or TOPIC@GROUP.
  const std::string_view key = fields.text("statsKey");
  const std::size_t at = key.find('@');
  const auto item = [&](Duration window) {
    const Meter::Reading reading =
        name.starts_with("BROKER")
            ? core.traffic.read(flow->second, window)
            : core.traffic.read(
                  flow->second, core.catalog.existing_topic(key.substr(0, at)).id(),
                  at != std::string_view::npos ? core.catalog.existing_group(key.substr(at + 1)).id : GroupId{},
                  window);
    const std::uint64_t sum = counts_bytes ? reading.bytes : reading.messages;
    return fmt::format(R"({{"sum":{},"tps":{:.3f},"avgpt":{}}})", sum, reading.per_second(sum),
                       sum / std::max<std::uint64_t>(reading.messages, 1));
  };
  return {.body = fmt::format(R"({{"statsMinute":{},"statsHour":{},"statsDay":{}}})", item(1min), item(1h), item(24h))};
}

Response topic_status(AdminFace& core, const Fields& fields) {
  const std::string& name = fields.text("topic");
  QueueTable table;
  if (is_retry_topic(name)) {
    const std::uint64_t retries = retries_of(core.state.groups().find(name.substr(kRetryPrefix.size())));
    table.add(name, 0, {{"minOffset", 0}, {"maxOffset", retries}});
    return table.response();
  }
  const Topic& topic = topic_named(core.state.topics(), name);
  Times times(core.time_index);
  for (std::size_t index = 0; const Queue& queue : topic.queues) {
    table.add(topic.name, index++,
              {{"minOffset", min_offset(topic, queue)},
               {"maxOffset", queue.size},
               {"lastUpdateTimestamp", times.before(queue, queue.end())}});
  }
  times.require_loaded();
  return table.response();
}

Response oldest_time(AdminFace& core, const Fields& fields) {
  const Queue& queue = queue_at(topic_named(core.state.topics(), fields.text("topic")), fields.number("queueId"));
  Times times(core.time_index);
  const std::int64_t time = times.from(queue, queue.begin());
  times.require_loaded();
  return {.fields = {{{"timestamp", std::to_string(time > 0 ? time : -1)}}}};
}

Response queue_entries(const State& state, const Fields& fields) {
  const Topic& topic = topic_named(state.topics(), fields.text("topic"));
  const Queue& queue = queue_at(topic, fields.number("queueId"));
  const std::int64_t count = std::min<std::int64_t>(fields.number("count"), 256);
  json::array entries;
  for (Address at = topic.gone.first_absent_from(address_in(queue, fields.number("index")));
       at < queue.end() && std::ssize(entries) < count; at = topic.gone.first_absent_from(after(at)))
    entries.push_back({{"physicOffset", raw(at)}, {"physicSize", loaded(state.topics().entry(at)).content.size}});
  return with_body(
      {{"minQueueIndex", min_offset(topic, queue)}, {"maxQueueIndex", queue.size}, {"queueData", entries}});
}

Response group_progress(AdminFace& core, const Fields& fields) {
  Times times(core.time_index);
  std::uint64_t backlog = 0;
  const Group& group = core.catalog.existing_group(fields.text("consumerGroup"));
  Response response{.body = progress_of(core, times, group, fields.text_or_empty("topic"), backlog)};
  times.require_loaded();
  return response;
}

Response all_progress(AdminFace& core, const HostAddress& broker) {
  Times times(core.time_index);
  std::uint64_t backlog = 0;
  std::vector<std::string> groups;
  for (const auto& [name, group] : core.state.groups().all())
    groups.push_back(fmt::format(R"({{"{}":[{}]}})", name, progress_of(core, times, group, "", backlog)));
  times.require_loaded();
  return {.body = fmt::format(R"({{"brokerAddr":{},"consumeStatsList":[{}],"totalDiff":{}}})",
                              json::serialize(json::string(broker.address)), fmt::join(groups, ","), backlog)};
}

Response time_spans(AdminFace& core, const Fields& fields, Time now) {
  const Topic& topic = topic_named(core.state.topics(), fields.text("topic"));
  const Progress* progress = core.catalog.existing_group(fields.text("group")).progress_in(topic.id());
  Times times(core.time_index);
  json::array spans;
  for (const Queue& queue : topic.queues) {
    const Address offset = progress != nullptr ? progress->first_open(queue.begin()) : queue.begin();
    const std::int64_t next = times.from(queue, offset);
    spans.push_back({{"messageQueue", json::parse(QueueName{topic.name, std::ssize(spans)}.json())},
                     {"minTimeStamp", times.from(queue, queue.begin())},
                     {"maxTimeStamp", times.before(queue, queue.end())},
                     {"consumeTimeStamp", offset > queue.begin() ? times.before(queue, offset) : next},
                     {"delayTime", next > 0 ? unix_ms(now) - next : 0}});
  }
  times.require_loaded();
  return with_body({{"consumeTimeSpanSet", spans}});
}

}  // namespace halfmq::broker::rocketmq
