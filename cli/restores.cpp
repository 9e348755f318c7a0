// The commands for a broker that has been restored.
#include <fmt/format.h>

#include <array>

#include "cli/describe.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {
namespace {

void print_losses(const Globals& globals, const LossReport& report) {
  constexpr std::array kKinds{"transaction", "workflow", "prepared branch", "group", "database"};
  json::array rows;
  for (const LossReport::Loss& loss : report.losses) {
    rows.push_back(json::object{{"kind", kKinds.at(static_cast<std::size_t>(loss.kind))},
                                {"id", wire::utf8_or_printable(loss.id)},
                                {"database", unless_empty(wire::utf8_or_printable(loss.database))},
                                {"detail", wire::utf8_or_printable(loss.detail)}});
  }
  if (globals.json) {
    json::array unheard;
    for (const std::string& place : report.unheard) unheard.emplace_back(wire::utf8_or_printable(place));
    return print_json(json::object{{"held", report.is_held},
                                   {"as_of", to_json(report.as_of)},
                                   {"unheard", unheard},
                                   {"has_more", report.has_more},
                                   {"losses", rows}});
  }
  if (!report.as_of) return print("This broker has not been restored from a backup.\n");
  if (!rows.empty()) print_list(globals, rows, {"kind", "id", "database", "detail"});
  if (report.has_more)
    print("There are more than can be listed. The tables halfmq_marker and halfmq_step have them all.\n");
  for (const std::string& place : report.unheard)
    print(fmt::format("Not heard from yet: the database {}. Start a service on it.\n", wire::printable(place)));
  print(fmt::format("The broker was restored to {}, and {}.{}\n", to_json(report.as_of).as_string().c_str(),
                    report.is_held ? "is held until 'halfmq resume'" : "has been resumed",
                    rows.empty() && report.is_held ? " No database has shown a loss so far." : ""));
}

}  // namespace

void list_losses(const Globals& globals) { print_losses(globals, connect_admin(globals).losses().value()); }

void resume_broker(const Globals& globals, bool force) {
  Admin admin = connect_admin(globals);
  const LossReport report = admin.losses().value();
  if (report.is_held) print_losses(globals, report);
  if (!force && !report.unheard.empty()) {
    confirm(fmt::format("resume before {} database(s) have told what they know", report.unheard.size()));
  } else if (!force && !(report.is_held && report.losses.empty())) {
    confirm("go on without what the broker has lost");
  }
  const std::uint64_t databases = admin.resume_broker().value();
  if (report.is_held) return print(globals.json ? "" : "Resumed.\n");
  print_count(globals, "resumed", databases, "database");
}

}  // namespace halfmq::cli
