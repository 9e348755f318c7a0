// How each command and option is spelt.
#pragma once

#include "cli/commands.hpp"
#include "cli/flags/flags.hpp"

namespace halfmq::cli {

// The parser stores the options of every command here.
struct Arguments {
  Globals globals;
  MessageArguments message;
  ConsumeArguments consume;
  GroupSettings settings;
  TopicLimits limits;
  LimitChanges limit_changes;
  SeekArguments seek;
  LetterArguments letters;
  std::string password_file;
  std::string name;
  std::string group;
  std::string checker = "default";
  std::string reason = "an operator has aborted it";
  std::optional<Timestamp> from;
  std::uint32_t last = 10;
  std::uint32_t limit = 0;
  std::uint32_t queues = 0;
  std::uint32_t step = 0;
  bool stuck = false;
  bool history = false;
  bool upgrade = false;
  bool verify = false;
  bool force = false;
};

// Adds a command that only groups subcommands, such as "topic".
CLI::App& add_noun(CLI::App& app, const std::string& name, const std::string& description);

// add_command() adds a command that takes the required `operands`, and then runs `action`.
using Operands = std::initializer_list<std::pair<const char*, std::string&>>;
CLI::App& add_command(CLI::App& parent, const std::string& name, Operands operands, const std::string& description,
                      std::function<void()> action);

// Gives a command that prints a list the options --filter, --sort and --limit.
CLI::App& add_listing(CLI::App& app, Arguments& args);

inline void add_force(CLI::App& app, bool& force) { app.add_flag("--force", force, "Do not ask first"); }

inline void add_filter(CLI::App& app, ConsumeArguments& filter) {
  CLI::Option* tag = app.add_option("--tag", filter.tags, "The group skips messages with other tags; may be repeated");
  app.add_option("--where", filter.selector,
                 "The group skips messages whose properties do not meet this SQL92 condition")
      ->type_name("SQL")
      ->excludes(tag->allow_extra_args(false));
}

void define_messaging(CLI::App& app, Arguments& args);
void define_operating(CLI::App& app, Arguments& args);

}  // namespace halfmq::cli
