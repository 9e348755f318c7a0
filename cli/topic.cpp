#include <fmt/format.h>

#include <boost/json/value_from.hpp>
#include <numeric>

#include "cli/describe.hpp"
#include "cli/flags/flags.hpp"

namespace halfmq::cli {
namespace {

std::uint64_t messages_in(const TopicInfo& topic) {
  return std::reduce(topic.queue_sizes.begin(), topic.queue_sizes.end()) - topic.gone;
}

json::object describe(const TopicInfo& topic) {
  json::object object{
      {"name", topic.name},
      {"queues", topic.queue_sizes.size()},
      {"messages", messages_in(topic)},
      {"pending", topic.pending},
      {"bytes", topic.bytes},
      {"max_age",
       topic.limits.max_age.count() > 0 ? json::value(flags::format_duration(topic.limits.max_age)) : json::value()},
      {"max_bytes", topic.limits.max_bytes > 0 ? json::value(topic.limits.max_bytes) : json::value()},
      {"queue_sizes", json::value_from(topic.queue_sizes)},
      {"open", topic.open_transactions ? json::value(*topic.open_transactions) : json::value()},
      {"stored_rate", topic.stored_rate},
      {"backlog", topic.backlog},
      {"oldest_at", to_json(topic.oldest_at)}};
  add_fields(object, topic.trouble);
  return object;
}

}  // namespace

void list_topics(const Globals& globals) {
  json::array rows;
  for (const TopicInfo& topic : connect_admin(globals).topics().value()) rows.push_back(describe(topic));
  print_listing(globals, std::move(rows), {"name", "queues", "messages", "pending", "open", "backlog", "trouble"},
                "-severity");
}

void show_topic(const Globals& globals, const std::string& name) {
  const TopicInfo topic = connect_admin(globals).topic(name).value();
  json::object object = describe(topic);
  json::array& readers = object["readers"].emplace_array();
  for (const auto& reader : topic.readers) {
    json::object row{{"group", reader.group}, {"backlog", reader.backlog}, {"oldest_at", to_json(reader.oldest_at)}};
    add_fields(row, reader.trouble);
    readers.push_back(std::move(row));
  }
  print_object(globals, object);
}

void create_topic(const Globals& globals, const std::string& name, std::uint32_t queues) {
  connect_admin(globals).create_topic(name, queues).value();
  print_done(globals, "topic", name, "created");
}

void widen_topic(const Globals& globals, const std::string& name, std::uint32_t queues) {
  connect_admin(globals).widen_topic(name, queues).value();
  print_done(globals, "topic", name, "widened");
}

void limit_topic(const Globals& globals, const std::string& name, const LimitChanges& changes) {
  if (!changes.max_age && !changes.max_bytes)
    throw flags::BadUsage("give --max-age or --max-size, or lift a limit with --no-max-age or --no-max-size");
  Admin admin = connect_admin(globals);
  admin.change_limits(name, changes).value();
  const TopicLimits limits = admin.topic(name)->limits;
  print_done(globals, "topic", name, limits.max_age.count() > 0 || limits.max_bytes > 0 ? "limited" : "unlimited");
}

void delete_topic(const Globals& globals, const std::string& name, bool force) {
  Admin admin = connect_admin(globals);
  const TopicInfo topic = admin.topic(name).value();
  // The broker refuses to delete the system topic, so there is nothing to confirm.
  if (!force && !topic.open_transactions)
    confirm(fmt::format("delete topic {} and its {} message(s)", name, messages_in(topic) + topic.pending));
  admin.delete_topic(name).value();
  print_done(globals, "topic", name, "deleted");
}

}  // namespace halfmq::cli
