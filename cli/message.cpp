#include "cli/describe.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {
namespace {

json::object describe(const MessageTrace& trace) {
  const TransactionInfo& transaction = trace.transaction;
  json::object object{{"id", to_string(trace.id)},
                      {"topic", unless_empty(trace.topic)},
                      {"state", to_string(trace.state)},
                      {"transaction", to_string(transaction.state)},
                      {"decided_by", unless_empty(transaction.decided_at ? to_string(transaction.decided_by) : "")},
                      {"stored_at", to_json(transaction.prepared_at)},
                      {"decided_at", to_json(transaction.decided_at)},
                      {"visible_at", to_json(trace.visible_at)},
                      {"held_by", unless_empty(trace.held_by ? to_string(*trace.held_by) : "")},
                      {"withheld", unless_empty(trace.withheld)}};
  if (trace.message) add_fields(object, *trace.message);
  auto& groups = object["groups"].emplace_array();
  for (const auto& group : trace.groups) {
    groups.push_back(json::object{{"group", group.name},
                                  {"standing", to_string(group.standing)},
                                  {"failed_attempts", group.failed_attempts},
                                  {"retry_at", to_json(group.retry_at)},
                                  {"held_by", unless_empty(group.held_by ? to_string(*group.held_by) : "")},
                                  {"error", unless_empty(wire::utf8_or_printable(group.error))}});
  }
  return object;
}

}  // namespace

void show_message(const Globals& globals, const std::string& id) {
  const MessageId parsed = parse_id(id);
  print_object(globals, describe(connect_admin(globals).trace(parsed).value()));
}

void find_messages(const Globals& globals, const std::string& key) {
  Admin admin = connect_admin(globals);
  json::array rows;
  for (const MessageId& id : admin.find(key).value()) {
    const MessageTrace trace = admin.trace(id).value();
    json::object row = describe(trace);
    if (!globals.json) {
      auto& groups = row["groups"].emplace_array();
      for (const auto& group : trace.groups)
        groups.emplace_back(group.name + ": " + std::string(to_string(group.standing)));
    }
    rows.push_back(std::move(row));
  }
  print_list(globals, rows, {"id", "topic", "stored_at", "transaction", "state", "groups"});
}

void cancel_message(const Globals& globals, const std::string& id) {
  const MessageId parsed = parse_id(id);
  connect_admin(globals).cancel(parsed).value();
  print_done(globals, "message", to_string(parsed), "cancelled");
}

}  // namespace halfmq::cli
