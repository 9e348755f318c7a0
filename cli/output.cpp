#include "cli/output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/json/serialize.hpp>
#include <cerrno>
#include <cstdio>
#include <iostream>
#include <system_error>

#include "cli/flags/flags.hpp"
#include "cli/listing/csv.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {
namespace {

using Row = std::vector<std::string>;

std::string cell(const json::value& value) {
  if (value.is_null()) return "-";
  if (value.is_bool()) return value.get_bool() ? "yes" : "no";
  if (value.is_string()) return wire::printable(value.get_string());
  if (value.is_double()) return fmt::format("{:.1f}", value.get_double());
  if (!value.is_array()) return json::serialize(value);
  Row items;
  for (const auto& item : value.get_array()) items.push_back(cell(item));
  return items.empty() ? "-" : fmt::format("{}", fmt::join(items, ", "));
}

std::string label(std::string_view key) {
  std::string text(key);
  std::ranges::replace(text, '_', ' ');
  return text;
}

std::string align(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column)
      text += fmt::format("{:{}}  ", row[column], widths[column]);
    text += row.back() + "\n";
  }
  return text;
}

std::string table(const json::array& objects, const std::vector<std::string_view>& columns) {
  std::vector<Row> rows(1);
  for (const auto key : columns) rows.front().push_back(boost::to_upper_copy(label(key)));
  for (const auto& object : objects) {
    Row& row = rows.emplace_back();
    for (const auto key : columns) row.push_back(cell(object.get_object().contains(key) ? object.at(key) : nullptr));
  }
  return align(rows);
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

void print_json(const json::value& value) { print(json::serialize(value) + "\n"); }

void print_list(const Globals& globals, const json::array& rows, const std::vector<std::string_view>& columns) {
  globals.json ? print_json(rows) : print(table(rows, columns));
}

void print_listing(const Globals& globals, json::array rows, const std::vector<std::string_view>& columns,
                   const std::string& worst_first) try {
  listing::Options options = globals.listing;
  if (options.sort.empty() && !globals.json) options.sort = worst_first;
  listing::Listing listing(options);
  for (json::value& row : rows) listing.add(std::move(row.as_object()));
  print_list(globals, listing.take(), columns);
} catch (const std::invalid_argument& mistake) {
  throw flags::BadUsage(mistake.what());
}

void print_object(const Globals& globals, const json::object& object) {
  if (globals.json) return print_json(object);
  std::vector<Row> fields;
  std::string tables;
  for (const auto& [key, value] : object) {
    const auto* items = value.if_array();
    if (items != nullptr && !items->empty() && items->front().is_object()) {
      std::vector<std::string_view> columns;
      for (const auto& field : items->front().get_object()) columns.emplace_back(field.key());
      tables += "\n" + table(*items, columns);
    } else if (!value.is_null() && value != json::array() && value != json::object() && value != "") {
      fields.push_back({label(key), cell(value)});
    }
  }
  print(align(fields) + tables);
}

void print_done(const Globals& globals, std::string_view kind, const std::string& name, std::string_view done) {
  globals.json ? print_json(json::object{{"name", name}, {done, true}})
               : print(fmt::format("{} {} {}\n", done, kind, wire::printable(name)));
}

void print_count(const Globals& globals, std::string_view done, std::uint64_t count, std::string_view kind) {
  globals.json ? print_json(json::object{{done, count}})
               : print(fmt::format("{} {} {}{}\n", done, count, kind, count == 1 ? "" : "s"));
}

void confirm(const std::string& question) {
  if (::isatty(STDIN_FILENO) == 0) throw std::runtime_error("refusing to " + question + " without --force");
  std::cerr << "Really " << question << "? [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  boost::to_lower(answer);
  if (answer != "y" && answer != "yes") throw std::runtime_error("nothing was changed");
}

json::value to_json(std::optional<Timestamp> time) {
  if (!time) return nullptr;
  return json::string(listing::format_time(time->time_since_epoch().count()));
}

}  // namespace halfmq::cli
