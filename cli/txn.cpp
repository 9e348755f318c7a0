#include <boost/json/value_from.hpp>

#include <fmt/ranges.h>
#include <iostream>
#include "cli/describe.hpp"
#include "cli/flags/flags.hpp"
#include "halfmq/producer.hpp"

namespace halfmq::cli {
namespace {

json::object describe(const TransactionInfo& txn) {
  return {{"id", to_string(txn.id)},
          {"state", to_string(txn.state)},
          {"stuck", txn.stuck},
          {"group", unless_empty(txn.group)},
          {"checker", unless_empty(txn.checker)},
          {"topics", json::value_from(txn.topics)},
          {"messages", txn.messages},
          {"checks", txn.checks},
          {"prepared_at", to_json(txn.prepared_at)},
          {"decided_at", to_json(txn.decided_at)},
          {"decided_by", unless_empty(txn.decided_at ? to_string(txn.decided_by) : "")}};
}

// A verdict by hand is firm, and the local transaction may have ended the other way.
void confirm_if_answerable(const TransactionInfo& txn, bool commit) {
  if (!txn.has_database() && (txn.checkers == 0 || txn.stuck)) return;
  std::cerr << fmt::format("Transaction {} of group {} is {}, with {} message(s) for {}, since {}.\n",
                           to_string(txn.id), txn.group, to_string(txn.state), txn.messages,
                           fmt::join(txn.topics, ", "), to_json(txn.prepared_at).as_string().c_str())
            << fmt::format("Its {} knows whether it has committed, and has been asked {} time(s). {}\n",
                           txn.has_database() ? "database" : "checker", txn.checks,
                           txn.checkers > 0 ? fmt::format("{} producer(s) that can answer are connected.", txn.checkers)
                                            : "No producer is connected; starting one would settle it.");
  confirm(fmt::format("{} {} by hand", commit ? "commit" : "roll back", to_string(txn.id)));
}

}  // namespace

void prepare_transaction(const Globals& globals, const MessageArguments& arguments, const std::string& group,
                         const std::string& checker) {
  if (!arguments.has_body) throw flags::BadUsage("a half message needs a BODY or --file");
  Message message = arguments.build();
  auto producer =
      Producer::connect(
          {.connection = globals.connection, .group = group, .transactional_id = arguments.transactional_id})
          .value();
  const std::string id = to_string(producer.prepare({std::move(message)}, {.checker = checker})->id());
  globals.json ? print_json(json::object{{"id", id}, {"state", "prepared"}}) : print(id + "\n");
}

void decide_transaction(const Globals& globals, const std::string& id, TransactionState state, bool force) {
  const TransactionId parsed = parse_id(id).transaction;
  const bool commit = state == TransactionState::committed;
  Admin admin = connect_admin(globals);
  if (!force) confirm_if_answerable(admin.transaction(parsed).value(), commit);
  (commit ? admin.commit(parsed) : admin.roll_back(parsed)).value();
  if (globals.json) return print_json(json::object{{"id", to_string(parsed)}, {"state", to_string(state)}});
  print((commit ? "committed " : "rolled back ") + to_string(parsed) + "\n");
}

void show_transaction(const Globals& globals, const std::string& id) {
  const TransactionId parsed = parse_id(id).transaction;
  print_object(globals, describe(connect_admin(globals).transaction(parsed).value()));
}

void list_transactions(const Globals& globals, const std::string& group, bool only_stuck) {
  json::array rows;
  for (const TransactionInfo& txn : connect_admin(globals).open_transactions().value()) {
    if ((group.empty() || txn.group == group) && (txn.stuck || !only_stuck)) rows.push_back(describe(txn));
  }
  print_listing(globals, std::move(rows), {"id", "group", "checker", "prepared_at", "checks", "stuck", "topics"},
                "-stuck,prepared_at");
}

}  // namespace halfmq::cli
