// A command describes its result as JSON. Scripts get that, and people get a table made from it.
#pragma once

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.hpp"

namespace halfmq::cli {

namespace json = boost::json;

// Throws if writing to standard output fails.
void print(std::string_view text);

void print_json(const json::value& value);

// `columns` are the keys that the table shows. JSON output has all keys.
void print_list(const Globals& globals, const json::array& rows, const std::vector<std::string_view>& columns);
// As print_list(), after --filter, --sort and --limit. Unless --sort is given, a table is sorted by `worst_first`.
void print_listing(const Globals& globals, json::array rows, const std::vector<std::string_view>& columns,
                   const std::string& worst_first);

// For people, a line for each field that has a value; a list of objects becomes a table below them.
void print_object(const Globals& globals, const json::object& object);

// Says that something was done.
void print_done(const Globals& globals, std::string_view kind, const std::string& name, std::string_view done);

void print_count(const Globals& globals, std::string_view done, std::uint64_t count, std::string_view kind);

// Asks at the terminal, and throws unless the answer is yes.
void confirm(const std::string& question);

// In ISO 8601 and UTC.
[[nodiscard]] json::value to_json(std::optional<Timestamp> time);

}  // namespace halfmq::cli
