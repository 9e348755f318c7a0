#include "broker/protocols/rocketmq/remoting/consuming.hpp"

#include <fmt/ranges.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <set>

#include "broker/protocols/rocketmq/codec/queues.hpp"

namespace halfmq::broker::rocketmq {
namespace {

// mqadmin prints messages under this name, and must leave no group behind.
constexpr std::string_view kToolsGroup = "TOOLS_CONSUMER";

constexpr std::size_t kMaxGroupsPerClient = 1024;

Response offset_response(std::uint64_t offset) { return {.fields = {{{"offset", std::to_string(offset)}}}}; }

}  // namespace

std::vector<std::string> Consuming::take_roles(const Heartbeat& heartbeat) {
  if (heartbeat.roles.size() > kMaxGroupsPerClient) {
    throw RemotingError(Status::error, fmt::format("a client may consume in at most {} groups", kMaxGroupsPerClient));
  }
  std::vector<std::string> left;
  for (const auto& [group, part] : parts_) {
    if (!heartbeat.roles.contains(group)) left.push_back(group);
  }
  for (const std::string& group : left) leave(group);

  for (const auto& [group, role] : heartbeat.roles) {
    Part& part = part_in(group);
    if (part.role == role) continue;
    part.role = role;
    const auto& topics = role.topics;
    part.puller.leave_topics_if([&](const std::string& topic) {
      return part.role->broadcasts() || (part.role->is_pushed_to() && !topics.contains(topic));
    });
    announce(group, part, role);
    take_filters(group, part, role);
  }
  return left;
}

void Consuming::announce(const std::string& group, Part& part, const Role& role) {
  std::function<void()> tell = [this, group] { replies_.tell(Code::members_changed, {{{"consumerGroup", group}}}); };
  if (part.pops) tell = nullptr;
  part.membership = members_.join(group, {presence_.id, &presence_, role, std::move(tell)});
}

void Consuming::note_pop(const std::string& group) {
  const auto part = parts_.find(group);
  if (part == parts_.end() || std::exchange(part->second.pops, true)) return;
  if (const Role* role = role_in(group)) announce(group, part->second, *role);
}

// A consumer whose selector is refused gets nothing, and must not start its group off at the end of a queue.
bool Consuming::has_unusable_filter(const std::string& group, std::string_view topic) const try {
  const Role* role = role_in(group);
  if (role == nullptr) return false;
  const auto found = role->topics.find(topic);
  if (found != role->topics.end() && !found->second.by_tag) core_.catalog.require_usable(filter_of(found->second));
  return false;
} catch (const Refusal&) {
  return true;
}

// It also logs why the consumer will not be served, since clients only write that to their own logs and go on trying.
void Consuming::take_filters(const std::string& group, Part& part, const Role& role) {
  part.puller.want_nothing();
  for (const auto& [topic, subscription] : role.topics) {
    if (!role.broadcasts() && !subscription.is_placeholder && !is_retry_topic(topic) &&
        !has_unusable_filter(group, topic))
      part.puller.want(topic, filter_of(subscription));
  }
  try {
    refuse_if(wire::check_name("group", group));
    const Group* known = core_.state.groups().find(group);
    // A heartbeat does not say whether its consumer will pull or pop.
    if (known != nullptr && !role.broadcasts() && core_.dispatcher.kind_in(*known) != Dispatcher::Kind::on_demand)
      core_.dispatcher.require_kind(*known, Dispatcher::Kind::puller);
    for (const auto& [topic, subscription] : role.topics) core_.catalog.require_usable(filter_of(subscription));
    const auto has_set_aside = [](const auto& in) { return in.second.aside.size() > 0; };
    if (known != nullptr && !role.is_pushed_to() && std::ranges::any_of(known->progress, has_set_aside)) {
      core_.host.warn(fmt::format(
          "group {} has retries that its pull consumers will not get; rewind it, or start a push consumer", group));
    }
  } catch (const Refusal& refusal) {
    core_.host.warn(
        fmt::format("a RocketMQ consumer of group {} is not served: {}", wire::in_quotes(group), refusal.what()));
  }
}

void Consuming::leave(const std::string& group) {
  if (const auto part = parts_.extract(group)) part.mapped().puller.want_nothing();
}

Response Consuming::list_members(const std::string& group) const {
  const auto* members = members_.of(group);
  if (members == nullptr)
    throw RemotingError(Status::error, fmt::format("group {} has no consumers", wire::in_quotes(group)));
  // With no list, a client takes no queues.
  if (const Group* known = core_.state.groups().find(group))
    core_.dispatcher.require_kind(*known, Dispatcher::Kind::puller);
  const std::set<std::string> clients = Members::owners(*members, &presence_);
  return {.body = boost::json::serialize(boost::json::object{{"consumerIdList", boost::json::value_from(clients)}})};
}

// Java 4.9 takes any error here for "no offset", and jumps to the end. So this always gives one that skips nothing.
Response Consuming::read_offset(const Fields& fields) {
  const std::string& group = fields.text("consumerGroup");
  const QueueName name = queue_named_in(fields);
  const Role* role = role_in(group);
  const Topic* topic = core_.state.topics().find(name.topic);
  try {
    if (name.topic == retry_topic_of(group)) return offset_response(puller(group).retry_queue().begin());
    if (topic == nullptr || group == kToolsGroup) return offset_response(0);
    const Queue& queue = queue_at(*topic, name.index);
    if (has_unusable_filter(group, name.topic)) throw Refusal(wire::Refusal::INVALID, "it will be served nothing");
    const auto start =
        puller(group).cursor(*topic).start(queue, role != nullptr && role->starts_at_a_time(), core_.host.wall_time());
    return start ? offset_response(offset_of(*start)) : Response{Status::not_found, "the group has no offset yet"};
  } catch (const Refusal&) {
    return offset_response(0);
  }
}

bool Consuming::is_from_tool(const Request& request) const {
  if (request.code != Code::store_offset || request.envelope.one_way || request.is_from_go()) return false;
  const auto part = parts_.find(request.fields.text("consumerGroup"));
  return !is_retry_topic(request.fields.text("topic")) &&
         (part == parts_.end() || (!part->second.role && part->second.pulled.empty()));
}

void Consuming::store_offset(const Request& request, GroupAdmin& admin) {
  const std::string& group = request.fields.text("consumerGroup");
  const QueueName name = queue_named_in(request.fields);
  const std::int64_t offset = request.fields.number("commitOffset");
  if (is_from_tool(request) && group != kToolsGroup) {
    const Topic& topic = topic_named(core_.state.topics(), name.topic);
    const Queue& queue = queue_at(topic, name.index);
    const Group& known = core_.catalog.group_to_use(group);
    return admin.set_offset(known, core_.offsets.follow(known, topic, nullptr), queue, address_in(queue, offset));
  }
  if (commit(group, name, offset)) return;
  tell_of_move(group, name);
  if (!request.envelope.one_way)
    throw RemotingError(
        Status::error,
        "the offset is ignored: it is past the queue's end, or the group has been moved or gone on since");
}

bool Consuming::commit(const std::string& group, const QueueName& queue, std::int64_t offset) {
  const Role* role = role_in(group);
  if (offset < 0 || group == kToolsGroup || has_unusable_filter(group, queue.topic)) return true;
  if (queue.topic == retry_topic_of(group)) {
    puller(group).retry_queue().commit(static_cast<std::uint64_t>(offset));
    return true;
  }
  const Topic& topic = topic_named(core_.state.topics(), queue.topic);
  const Queue& named = queue_at(topic, queue.index);
  auto reporter = Cursor::Reporter::pulling;
  if (role != nullptr && members_.of(group)->size() == 1) reporter = Cursor::Reporter::pulling_alone;
  if (role != nullptr && role->is_pushed_to()) reporter = Cursor::Reporter::pushed_to;
  return puller(group).cursor(topic).commit(named, address_in(named, offset), reporter);
}

// A consumer normally learns from a pull's answer that its offset was moved. One that is stuck on a message has stopped
// pulling, so it is told when it reports an offset or renews a lock.
void Consuming::tell_of_move(const std::string& group, const QueueName& queue) {
  const Role* role = role_in(group);
  if (role == nullptr || !role->is_pushed_to()) return;
  Cursor* cursor = puller(group).find_cursor(queue.topic);
  if (cursor == nullptr) return;
  const Topic& topic = *cursor->progress().topic;
  const std::vector<Address> offsets = cursor->take_untold(queue_at(topic, queue.index));
  if (offsets.empty()) return;
  QueueTable table;
  for (const Address offset : offsets)
    table.add(topic.name, topic.index_of(queue_of(offset)), boost::json::value(offset_of(offset)));
  replies_.tell(Code::offsets_moved,
                {{{"topic", topic.name}, {"group", group}, {"timestamp", "0"}, {"isForce", "true"}}}, table.json());
}

void Consuming::withhold(const std::string& group, Address address) {
  const Topic* topic = core_.state.topics().owner_of(address);
  if (topic != nullptr && broker_keeps_offsets(group, *topic)) puller(group).withhold(*topic, address);
}

Response Consuming::lock_queues(const Request& request) {
  const auto [name, client, queues] = read_lock_request(request.body);
  if (client.size() > wire::kKiB) throw RemotingError(Status::error, "the client's id is longer than 1 KiB");
  const Group& group = core_.catalog.group_to_use(name);
  std::set<QueueName>& pulled = part_in(name).pulled;
  std::vector<std::string> locked;
  for (const QueueName& queue : queues) {
    const QueueLocks::Claim claim{queue.topic, queue.index, client, lifetime_, pulled.contains(queue)};
    const bool exists = queue.topic == retry_topic_of(name) || core_.state.topics().find(queue.topic) != nullptr;
    if (request.code == Code::unlock_queues) {
      core_.locks.unlock(group, claim);
      pulled.erase(queue);
    } else if (exists && core_.locks.lock(group, claim)) {
      locked.push_back(queue.json());
      tell_of_move(name, queue);
    }
  }
  return {.body = fmt::format(R"({{"lockOKMQSet":[{}]}})", fmt::join(locked, ","))};
}

const Role* Consuming::role_in(const std::string& group) const {
  const auto part = parts_.find(group);
  if (part == parts_.end()) return nullptr;
  const std::optional<Role>& role = part->second.role;
  return role ? &*role : nullptr;
}

bool Consuming::broker_keeps_offsets(const std::string& group, const Topic& topic) const {
  if (const Role* role = role_in(group)) return !role->broadcasts() && group != kToolsGroup;
  const Group* known = core_.state.groups().find(group);
  return known != nullptr && known->progress.contains(topic.id());
}

}  // namespace halfmq::broker::rocketmq
