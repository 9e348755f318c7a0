#include <fmt/format.h>

#include <array>
#include <boost/json/value_from.hpp>

#include "cli/describe.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {

void print_schema(const Globals& globals, Dialect dialect, bool upgrade) {
  const auto statements = upgrade ? schema_upgrade_of(dialect) : schema_of(dialect);
  if (globals.json) return print_json(json::value_from(statements));
  if (!upgrade) print("-- Version 2 of the tables. For those of version 1, add --upgrade.\n");
  for (const std::string& statement : statements) print(statement + ";\n");
}

void list_databases(const Globals& globals) {
  constexpr std::array kStandings{"original", "behind", "ahead"};
  json::array rows;
  for (const DatabaseInfo& database : connect_admin(globals).databases().value()) {
    rows.push_back(json::object{{"identity", database.identity},
                                {"place", wire::utf8_or_printable(database.place)},
                                {"standing", kStandings.at(static_cast<std::size_t>(database.standing))},
                                {"as_of", to_json(database.as_of)},
                                {"ticket", unless_empty(database.ticket)},
                                {"groups", json::value_from(database.groups)},
                                {"services", json::value_from(database.services)}});
  }
  print_list(globals, rows, {"identity", "place", "standing", "as_of", "ticket", "groups", "services"});
}

void adopt_database(const Globals& globals, const std::string& ticket, bool force) {
  if (!force)
    confirm("make the database with ticket " + wire::printable(ticket) + " the original, and refuse any other");
  Admin admin = connect_admin(globals);
  const std::vector<DatabaseInfo> before = admin.databases().value();
  admin.adopt_database(ticket).value();
  print_done(globals, "database", ticket, "adopted");

  const auto adopted = std::ranges::find(before, ticket, &DatabaseInfo::ticket);
  for (const DatabaseInfo& database : before) {
    if (globals.json || adopted == before.end() || database.identity != adopted->identity) continue;
    for (const std::string& group : database.groups)
      print(fmt::format("To apply the messages that it has lost, run: halfmq group rewind {} --to oldest\n", group));
  }
}

void unbind_database(const Globals& globals, const std::string& name, bool force) {
  if (!force) confirm("let " + wire::printable(name) + " use a database that does not know what it has done so far");
  connect_admin(globals).unbind(name).value();
  print_done(globals, "group or service", name, "unbound");
}

}  // namespace halfmq::cli
