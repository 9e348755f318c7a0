#include <fmt/format.h>
#include <unistd.h>

#include <boost/json/value_from.hpp>

#include "cli/describe.hpp"

namespace halfmq::cli {
namespace {

json::object describe(const GroupInfo& group) {
  GroupInfo::Subscription total;
  json::array subscriptions;
  for (const auto& subscription : group.subscriptions) {
    total.backlog += subscription.backlog;
    total.consumers = std::max(total.consumers, subscription.consumers);  // A consumer may read several topics.
    if (subscription.oldest_at) total.oldest_at = std::min(total.oldest_at.value_or(kNewest), *subscription.oldest_at);
    subscriptions.push_back(json::object{{"topic", subscription.topic},
                                         {"backlog", subscription.backlog},
                                         {"in_flight", subscription.in_flight},
                                         {"retrying", subscription.retrying},
                                         {"blocking", subscription.blocking},
                                         {"consumers", subscription.consumers},
                                         {"tags", json::value_from(subscription.tags)},
                                         {"where", json::value_from(subscription.selectors)},
                                         {"filters_differ", subscription.filters_differ},
                                         {"oldest_at", to_json(subscription.oldest_at)},
                                         {"delivered_rate", subscription.delivered_rate},
                                         {"failed_rate", subscription.failed_rate},
                                         {"queue_backlogs", json::value_from(subscription.queue_backlogs)}});
  }
  const GroupSettings& settings = group.settings;
  json::object object{{"name", group.name},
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
                      {"oldest_at", to_json(total.oldest_at)},
                      {"subscriptions", subscriptions}};
  add_fields(object, group.trouble);
  return object;
}

json::object describe(const GroupInfo::Member& member) {
  json::array ids;
  for (const auto& held : member.oldest) ids.emplace_back(to_string(held.id));
  return {{"member", member.name},
          {"address", unless_empty(member.address)},
          {"user", unless_empty(member.user)},
          {"holds", member.holds ? json::value(*member.holds) : nullptr},
          {"since", member.oldest.empty() ? nullptr : to_json(member.oldest.front().since)},
          {"oldest", ids}};
}

}  // namespace

void list_groups(const Globals& globals) {
  json::array rows;
  for (const GroupInfo& group : connect_admin(globals).groups().value()) rows.push_back(describe(group));
  print_listing(globals, std::move(rows),
                {"name", "consumers", "backlog", "dead_letters", "paused", "oldest_at", "trouble"}, "-severity");
}

void show_group(const Globals& globals, const std::string& name) {
  const GroupInfo group = connect_admin(globals).group(name).value();
  json::object object = describe(group);
  json::array& members = object["members"].emplace_array();
  for (const auto& member : group.members) members.push_back(describe(member));
  print_object(globals, object);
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
  Timestamp to = arguments.to.value_or(kNewest);
  if (arguments.dry_run || !arguments.options.force) {
    const SeekPlan plan = admin.plan_skip(name, to, arguments.options).value();
    if (arguments.dry_run) return print_count(globals, "affects", plan.messages, "message");
    confirm(fmt::format("have group {} skip {} message(s) that it has not handled", name, plan.messages));
    to = plan.to;
  }
  print_count(globals, "skipped", admin.skip(name, to, arguments.options).value(), "message");
}

void rewind_group(const Globals& globals, const std::string& name, const SeekArguments& arguments) {
  Admin admin = connect_admin(globals);
  const Timestamp to = arguments.to.value_or(kNewest);
  if (arguments.dry_run)
    return print_count(globals, "affects", admin.plan_rewind(name, to, arguments.options)->messages, "message");
  // A script is not asked, since the --force that it would then need also lifts the guard of the dedup window.
  if (!arguments.options.force && ::isatty(STDIN_FILENO) != 0)
    confirm(fmt::format("deliver {} message(s) to group {} again",
                        admin.plan_rewind(name, to, arguments.options)->messages, name));
  print_count(globals, "rewound", admin.rewind(name, to, arguments.options).value(), "message");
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
  if (!force)
    confirm(fmt::format("delete group {} and its progress, with a backlog of {} message(s)", group.name,
                        describe(group).at("backlog").as_uint64()));
  admin.delete_group(name).value();
  print_done(globals, "group", name, "deleted");
}

}  // namespace halfmq::cli
