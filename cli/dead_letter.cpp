#include <fmt/format.h>

#include <boost/json/value_from.hpp>
#include <set>

#include "cli/describe.hpp"
#include "cli/flags/flags.hpp"
#include "cli/listing/csv.hpp"

namespace halfmq::cli {
namespace {

json::object describe(const DeadLetter& letter) {
  json::object object{{"id", to_string(letter.id)}, {"died_at", to_json(letter.died_at)}, {"blocks", letter.blocks}};
  if (letter.message) add_fields(object, *letter.message);
  add_fields(object, letter.failure);
  object["withheld"] = unless_empty(letter.withheld);
  return object;
}

// Returns the id of each named dead letter, or one nullopt for all. A wrong id throws before anything has been changed.
std::vector<std::optional<MessageId>> chosen(Admin& admin, const std::string& group, const LetterArguments& arguments) {
  if (arguments.all) return {std::nullopt};
  if (arguments.ids.empty()) throw flags::BadUsage("name the dead letters by their ids, or give --all");
  std::set<MessageId> ids;
  for (const std::string& text : arguments.ids) ids.insert(admin.dead_letters(group, parse_id(text))->front().id);
  return {ids.begin(), ids.end()};
}

}  // namespace

void list_dead_letters(const Globals& globals, const std::string& group) {
  json::array rows;
  const auto add = [&](DeadLetter letter) {
    // A list has each message's keys, and leaves the rest to `show` and `export`.
    const Message message = std::exchange(letter.message, std::nullopt).value_or(Message{});
    json::object row = describe(letter);
    row["tag"] = message.tag;
    row["keys"] = json::value_from(message.keys);
    row["ordering_key"] = message.ordering_key;
    rows.push_back(std::move(row));
  };
  connect_admin(globals).read_dead_letters(group, add).value();
  print_listing(globals, std::move(rows), {"id", "topic", "died_at", "attempts", "blocks", "keys", "error"}, "-blocks");
}

void export_dead_letters(const Globals& globals, const std::string& group, const LetterArguments& arguments) {
  Admin admin = connect_admin(globals);
  std::set<MessageId> ids;
  for (const std::string& text : arguments.ids) ids.insert(admin.dead_letters(group, parse_id(text))->front().id);
  const listing::Filter filter(globals.listing.filter);
  std::string header = globals.json ? "" : listing::csv_header();
  const auto write = [&](const DeadLetter& letter) {
    const json::object row = describe(letter);
    json::object listed = row;
    for (const char* unlisted : {"body", "body_base64", "properties"}) listed.erase(unlisted);
    if ((!ids.empty() && !ids.contains(letter.id)) || !filter.takes(listed)) return;
    globals.json ? print_json(row) : print(std::exchange(header, "") + listing::csv_line(row));
  };
  admin.read_dead_letters(group, write).value();
  print(header);
}

void show_dead_letter(const Globals& globals, const std::string& group, const std::string& id) {
  const MessageId parsed = parse_id(id);
  Admin admin = connect_admin(globals);
  const DeadLetter letter = admin.dead_letters(group, parsed)->front();
  json::object object = describe(letter);
  if (const auto message = admin.trace(parsed)->message) add_fields(object, *message);
  object["topic"] = letter.failure.topic;  // The message no longer has it, if the topic has been deleted.
  print_object(globals, object);
}

void redrive_dead_letters(const Globals& globals, const std::string& group, const LetterArguments& arguments) {
  Admin admin = connect_admin(globals);
  Admin::Handled total;
  for (const auto& id : chosen(admin, group, arguments)) {
    const auto handled = admin.redrive(group, id).value();
    total = {total.done + handled.done, total.stranded + handled.stranded};
  }
  print_count(globals, "redriven", total.done, "dead letter");
  if (total.stranded > 0) {
    throw std::runtime_error(
        fmt::format("{} could not be redriven: group {} no longer reads their topic or tag", total.stranded, group));
  }
}

void purge_dead_letters(const Globals& globals, const std::string& group, const LetterArguments& arguments) {
  Admin admin = connect_admin(globals);
  auto ids = chosen(admin, group, arguments);
  if (arguments.all && !arguments.force) {
    // Those that die while the question is open are spared.
    std::set<MessageId> counted;
    for (const DeadLetter& letter : admin.dead_letters(group).value()) counted.insert(letter.id);
    ids.assign(counted.begin(), counted.end());
  }
  if (!arguments.force) confirm(fmt::format("purge {} dead letter(s)", ids.size()));
  std::uint64_t purged = 0;
  for (const auto& id : ids) purged += admin.purge(group, id)->done;
  print_count(globals, "purged", purged, "dead letter");
}

}  // namespace halfmq::cli
