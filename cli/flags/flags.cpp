#include "cli/flags/flags.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <csignal>
#include <ctime>
#include <iostream>
#include <map>
#include <numeric>
#include <sstream>

#include "proto/text.hpp"

namespace halfmq::flags {
namespace {

using std::chrono::milliseconds;

struct Unit {
  std::string_view name;
  milliseconds length;
};

constexpr std::array<Unit, 5> kUnits{{{"d", std::chrono::days(1)},
                                      {"h", std::chrono::hours(1)},
                                      {"m", std::chrono::minutes(1)},
                                      {"s", std::chrono::seconds(1)},
                                      {"ms", milliseconds(1)}}};
constexpr milliseconds kLongest = std::chrono::days(3650);

// A number, and its unit in lower case. The unit is empty if the text is anything else.
std::pair<double, std::string> split_quantity(const std::string& text) {
  std::istringstream input(text);
  double count = 0;
  std::string name;
  std::string rest;
  input >> count >> name >> rest;
  return {count, rest.empty() ? CLI::detail::to_lower(name) : ""};
}

milliseconds parse_duration(const std::string& option, const std::string& text, milliseconds least) {
  const auto [count, name] = split_quantity(text);
  const auto* unit = std::ranges::find(kUnits, name, &Unit::name);
  if (unit == kUnits.end()) {
    throw CLI::ValidationError(option, wire::in_quotes(text) + " is not a duration such as 500ms, 6s, 5m, 1h or 7d");
  }
  const double total = count * static_cast<double>(unit->length.count());
  if (total < static_cast<double>(least.count()) || total > static_cast<double>(kLongest.count())) {
    throw CLI::ValidationError(option, wire::in_quotes(text) + " is not between " + format_duration(least) + " and " +
                                           format_duration(kLongest));
  }
  return milliseconds(std::llround(total));
}

std::optional<Timestamp> parse_iso_time(std::string text) {
  using namespace std::chrono;
  constexpr std::size_t kDateLength = 10;
  if (text.size() > kDateLength && text[kDateLength] == 'T') text[kDateLength] = ' ';
  std::tm fields{};
  char* rest = ::strptime(text.c_str(), "%F %R", &fields);
  double seconds = 0;
  if (rest != nullptr && *rest == ':') seconds = std::strtod(rest + 1, &rest);
  if (rest != nullptr) rest = ::strptime(rest, " %z ", &fields);
  const auto date = year(1900 + fields.tm_year) / (fields.tm_mon + 1) / fields.tm_mday;
  const bool in_range = date.ok() && seconds >= 0 && seconds < 61;
  if (rest == nullptr || *rest != '\0' || !in_range) return std::nullopt;
  return sys_days(date) + hours(fields.tm_hour) + minutes(fields.tm_min) +
         milliseconds(std::llround((seconds - static_cast<double>(fields.tm_gmtoff)) * 1000));
}

constexpr std::string_view kTimeExample = "a time with a zone, such as 2030-01-31T09:00:00Z or 2030-01-31T17:00+08:00";

Timestamp parse_past(const std::string& option, const std::string& text) {
  const std::string word = CLI::detail::to_lower(text);
  if (word == "oldest" || word == "newest") return word == "oldest" ? Timestamp{} : Timestamp::max();
  if (const auto time = parse_iso_time(text)) return *time;
  try {
    return std::chrono::floor<milliseconds>(std::chrono::system_clock::now()) - parse_duration(option, text, {});
  } catch (const CLI::ValidationError&) {
    throw CLI::ValidationError(
        option, wire::in_quotes(text) + " is not oldest, newest, an age such as 2h, or " + std::string(kTimeExample));
  }
}

std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i)
      diagonal =
          std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)}));
  }
  return row.back();
}

// The parser's own message would repeat whatever follows the word, or a URL's scheme, which may hold a password.
std::string complain_of_extras(const CLI::App& app) {
  std::vector<std::string> known;
  for (const CLI::App* level = &app; level != nullptr;
       level = level->get_subcommands().empty() ? nullptr : level->get_subcommands().front()) {
    for (const CLI::Option* option : level->get_options()) known.push_back(option->get_name());
    for (const CLI::App* command : level->get_subcommands({})) known.push_back(command->get_name());
  }
  const auto extras = app.remaining(true);
  const std::string word = extras.empty() ? "" : extras.front().substr(0, extras.front().find_first_of("=:"));
  return wire::in_quotes(word) + " was not expected" + suggest(word, known);
}

}  // namespace

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  const std::string lower = CLI::detail::to_lower(std::string(word));
  const auto edits = [&](const std::string& one) { return edits_between(lower, CLI::detail::to_lower(one)); };
  const auto nearest = std::ranges::min_element(known, {}, edits);
  const bool is_near =
      nearest != known.end() && *nearest != word && edits(*nearest) <= std::max<std::size_t>(2, word.size() / 3);
  return is_near ? "; did you mean " + wire::in_quotes(*nearest) + "?" : "";
}

CLI::Option* add_durations(CLI::App& app, const std::string& name, std::vector<milliseconds>& values,
                           const std::string& description) {
  const auto parse = [name, &values](std::string text) {
    std::ranges::replace(text, ',', ' ');
    std::istringstream words(text);
    values.clear();
    for (std::string word; words >> word;) values.push_back(parse_duration(name, word, milliseconds(1)));
    if (values.empty()) throw CLI::ValidationError(name, "needs at least one duration, such as 5s");
  };
  return app.add_option_function<std::string>(name, parse, description)
      ->type_name("DURATION,...")
      ->default_str(CLI::detail::join(values, format_duration, " "));
}

CLI::Option* add_time(CLI::App& app, const std::string& name, std::optional<Timestamp>& value,
                      const std::string& description) {
  const auto parse = [name, &value](const std::string& text) {
    value = parse_iso_time(text);
    if (!value) throw CLI::ValidationError(name, wire::in_quotes(text) + " is not " + std::string(kTimeExample));
  };
  return app.add_option_function<std::string>(name, parse, description)->type_name("TIME");
}

CLI::Option* add_past(CLI::App& app, const std::string& name, std::optional<Timestamp>& value,
                      const std::string& description) {
  const auto parse = [name, &value](const std::string& text) { value = parse_past(name, text); };
  return app
      .add_option_function<std::string>(name, parse, description + ": oldest, newest, a time, or an age such as 2h")
      ->type_name("WHEN");
}

CLI::Option* add_duration(CLI::App& app, const std::string& name, milliseconds& value, const std::string& description,
                          milliseconds least) {
  auto* option = app.add_option_function<std::string>(
      name, [name, &value, least](const std::string& text) { value = parse_duration(name, text, least); }, description);
  if (value > milliseconds::zero()) option->default_str(format_duration(value));
  return option->type_name("DURATION");
}

CLI::Option* add_size(CLI::App& app, const std::string& name, std::uint64_t& bytes, const std::string& description) {
  const auto parse = [name, &bytes](const std::string& text) {
    const std::map<std::string, double> sizes{{"b", 1},        {"kb", 1e3},     {"mb", 1e6},
                                              {"gb", 1e9},     {"tb", 1e12},    {"kib", 0x1p10},
                                              {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
    const auto [count, unit] = split_quantity(text);
    const double total = sizes.contains(unit) ? count * sizes.at(unit) : 0;
    if (total < 1 || total > 1e18)
      throw CLI::ValidationError(name, wire::in_quotes(text) + " is not a size such as 500MB or 2GiB");
    bytes = static_cast<std::uint64_t>(total);
  };
  auto* option = app.add_option_function<std::string>(name, parse, description);
  if (bytes > 0) option->default_str(std::to_string(bytes >> 20U) + "MiB");
  return option->type_name("SIZE");
}

CLI::Option* add_count(CLI::App& app, const std::string& name, std::uint32_t& value, const std::string& description) {
  // CLI11's own conversion would read 010 as octal.
  const auto parse = [name, &value](std::string_view text) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc{} || end != text.end() || value == 0) {
      throw CLI::ValidationError(
          name, wire::in_quotes(text) + " is not a whole number from 1 to " + std::to_string(UINT32_MAX));
    }
  };
  auto* option = app.add_option_function<std::string>(name, parse, description);
  if (value > 0) option->default_str(std::to_string(value));
  return option->type_name("N");
}

void require_command(CLI::App& app) {
  app.require_subcommand(0, 1)->callback([&app] {
    if (!app.get_subcommands().empty()) return;
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    throw CLI::ValidationError(app.get_name() + " needs a command: " + CLI::detail::join(names, ", "));
  });
}

std::string format_duration(milliseconds duration) {
  const auto* unit =
      std::ranges::find_if(kUnits, [&](const Unit& u) { return duration % u.length == milliseconds::zero(); });
  return duration == milliseconds::zero() ? "0s" : std::to_string(duration / unit->length) + std::string(unit->name);
}

CLI::Option* from_environment(CLI::Option* option) {
  std::string variable = "HALFMQ_";
  for (const char c : option->get_lnames().front()) variable += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return option->envname(variable);
}

int run(const char* name, const char* description, int argc, char** argv,
        const std::function<void(CLI::App&)>& define) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is an error to handle, not a reason to die.
  CLI::App app(description, name);
  try {
    app.set_version_flag("--version", std::string(name) + " " + HALFMQ_VERSION);
    define(app);
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::CallForHelp& request) {
    // The parser finds -h in "-hello" too, and a script would take the help for success.
    if (std::any_of(argv, argv + argc, [](std::string_view word) { return word == "-h" || word == "--help"; }))
      return app.exit(request);
    std::cerr << name << ": put -- before an operand that begins with -\n";
    return 2;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    // A word that was not expected, such as a misspelt flag, is the likely cause of any other complaint.
    std::cerr << name << ": "
              << (app.remaining_size(true) > 0 ? complain_of_extras(app) : wire::printable(error.what()))
              << " (see --help)\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << name << ": " << wire::printable(error.what()) << '\n';
    const auto* failure = dynamic_cast<const Failure*>(&error);
    return failure != nullptr ? failure->status() : 1;
  }
}

}  // namespace halfmq::flags
