#include <fmt/format.h>

#include <boost/json/value_from.hpp>

#include "cli/output.hpp"

namespace halfmq::cli {
namespace {

json::object describe(const GroupInfo& group) {
  GroupInfo::Subscription total;
  json::array subscriptions;
  for (const auto& subscription : group.subscriptions) {
    total.backlog += subscription.backlog;
    total.consumers = std::max(total.consumers, subscription.consumers);  // A consumer may read several topics.
    subscriptions.push_back(json::object{{"topic", subscription.topic},
                                         {"backlog", subscription.backlog},
                                         {"in_flight", subscription.in_flight},
                                         {"retrying", subscription.retrying},
                                         {"blocking", subscription.blocking},
                                         {"consumers", subscription.consumers},
                                         {"tags", json::value_from(subscription.tags)},
                                         {"where", json::value_from(subscription.selectors)},
                                         {"filters_differ", subscription.filters_differ}});
  }
  const GroupSettings& settings = group.settings;
  return {{"name", group.name},
          {"paused", settings.paused == true},
          {"consumers", total.consumers},
          {"backlog", total.backlog},
          {"dead_letters", group.dead_letters},
          {"dead_letter_topic", group.dead_letter_topic},
          {"order", settings.order == Order::by_queue ? "queue" : "key"},
          {"on_dead_letter", settings.dead_letter_blocks == true ? "block" : "continue"},
          {"max_attempts", settings.retry.max_attempts},
          {"retry_delay_ms", settings.retry.first_delay.count()},
          {"max_retry_delay_ms", settings.retry.max_delay.count()},
          {"subscriptions", subscriptions}};
}

}  // namespace

void list_groups(const Globals& globals) {
  json::array rows;
  for (const GroupInfo& group : connect_admin(globals).groups().value()) rows.push_back(describe(group));
  print_list(globals, rows, {"name", "consumers", "backlog", "dead_letters", "paused"});
}

void show_group(const Globals& globals, const std::string& name) {
  print_object(globals, describe(connect_admin(globals).group(name).value()));
}

void create_group(const Globals& globals, const std::string& name, const GroupSettings& settings) {
  connect_admin(globals).create_group(name, settings).value();
  print_done(globals, "group", name, "created");
}

void update_group(const Globals& globals, const std::string& name, const GroupSettings& settings,
                  std::string_view done) {
  connect_admin(globals).update_group(name, settings).value();
  print_done(globals, "group", name, done);
}

void skip_group(const Globals& globals, const std::string& name, const SeekArguments& arguments) {
  Admin admin = connect_admin(globals);
  const GroupInfo group = admin.group(name).value();
  if (!arguments.options.force) confirm("have group " + group.name + " skip messages that it has not handled");
  print_count(globals, "skipped", admin.skip(name, arguments.to.value_or(kNewest), arguments.options).value(),
              "message");
}

void rewind_group(const Globals& globals, const std::string& name, const SeekArguments& arguments) {
  print_count(globals, "rewound",
              connect_admin(globals).rewind(name, arguments.to.value_or(kNewest), arguments.options).value(),
              "message");
}

void set_filter(const Globals& globals, const std::string& name, const std::string& topic,
                const ConsumeArguments& filter) {
  Admin admin = connect_admin(globals);
  (filter.selector ? admin.set_selector(name, topic, *filter.selector) : admin.set_filter(name, topic, filter.tags))
      .value();
  print_done(globals, "group", name, "updated");
}

void leave_topic(const Globals& globals, const std::string& name, const std::string& topic, bool force) {
  Admin admin = connect_admin(globals);
  if (!force)
    confirm(
        fmt::format("forget the progress of group {} in topic {}", admin.group(name)->name, admin.topic(topic)->name));
  admin.leave_topic(name, topic).value();
  print_done(globals, "topic", topic, "left");
}

void delete_group(const Globals& globals, const std::string& name, bool force) {
  Admin admin = connect_admin(globals);
  const GroupInfo group = admin.group(name).value();
  if (!force) confirm("delete group " + group.name + " and its progress");
  admin.delete_group(name).value();
  print_done(globals, "group", name, "deleted");
}

}  // namespace halfmq::cli
