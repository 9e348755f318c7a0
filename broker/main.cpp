// halfmq-broker: reads its settings from flags, the environment and a file, in that order of precedence, and serves.
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "broker/repair/commands.hpp"
#include "broker/server/server.hpp"
#include "flags/flags.hpp"

namespace halfmq::broker {
namespace {

constexpr std::uint64_t kSmallestQuota = 16'000'000;

struct Settings {
  ServerOptions server;
  std::string config;
};

CLI::Option* add_endpoint(CLI::App& app, const std::string& name, std::optional<wire::Endpoint>& endpoint,
                          const std::string& description) {
  const auto parse = [name, &endpoint](const std::string& text) {
    endpoint = wire::parse_endpoint(text);
    if (!endpoint && text != "off") throw CLI::ValidationError(name, wire::in_quotes(text) + " is not HOST:PORT");
  };
  return app.add_option_function<std::string>(name, parse, description)
      ->type_name("HOST:PORT")
      ->default_str(endpoint ? wire::to_string(*endpoint) : "");
}

void define_options(CLI::App& app, Settings& settings) {
  using flags::from_environment;
  ServerOptions& server = settings.server;
  CoreOptions& core = server.engine.core;
  CheckOptions& checks = core.checks;

  for (CLI::Option* option : {
           app.add_option("--config", settings.config, "A TOML file whose keys are the names of these options")
               ->type_name("FILE"),
           app.add_option("--data-dir", server.data_dir, "Where to keep the log and the index")
               ->type_name("DIR")
               ->default_str(server.data_dir),
           add_endpoint(app, "--listen", server.listen,
                        "Where to serve the SDKs and the CLI, or off; port 0 picks a free one"),
           add_endpoint(app, "--rocketmq-listen", server.rocketmq_listen,
                        "Likewise for RocketMQ clients, as their name server"),
           add_endpoint(app, "--rocketmq-advertise", server.rocketmq_advertise,
                        "Where they reach that port, if it is behind NAT or in a container"),
           app.add_flag("--allow-anonymous", server.allow_anonymous, "Allow listening beyond loopback, open to anyone"),
           flags::add_duration(app, "--first-check-after", checks.first_check_after,
                               "How long a transaction is open before its first check", Duration::zero()),
           flags::add_duration(app, "--check-interval", checks.interval,
                               "The pause after an undecided check; it doubles, up to a minute"),
           flags::add_duration(app, "--check-timeout", checks.timeout, "How long to wait for the answer to a check"),
           flags::add_duration(app, "--stuck-after", checks.stuck_after,
                               "When an open transaction, or a workflow that waits, is flagged as stuck"),
           flags::add_duration(app, "--retention", core.retention.messages,
                               "How long a message stays, if every group has finished with it"),
           flags::add_duration(app, "--keep-outcomes", core.retention.outcomes,
                               "How long outcomes, finished workflows and idle producers are known, at least"),
           flags::add_size(app, "--max-log-size", core.space.max_log_bytes,
                           "A quota; new messages are refused at 80% of it"),
           flags::add_size(app, "--min-free-disk", core.space.min_free_bytes,
                           "New messages are refused when less is free"),
       }) {
    from_environment(option);
  }

  app.require_subcommand(0, 1);
  app.add_subcommand("verify", "Check a stopped broker's data directory against its checksums")->fallthrough();
  app.add_subcommand("repair", "Salvage a damaged one, keep the old log aside, and report what was lost")
      ->fallthrough();

  // A reserved name, so that a script can already say that it wants no such listener.
  const auto only_off = [](const std::string& text) {
    if (text != "off")
      throw CLI::ValidationError("--admin-listen", "this broker has no such listener; only 'off' is accepted");
  };
  from_environment(app.add_option_function<std::string>("--admin-listen", only_off)->group(""));
}

// Gives the file's values to the options that neither a flag nor the environment has set.
void read_config(CLI::App& app, const std::string& path) {
  if (!std::filesystem::is_regular_file(path)) throw std::runtime_error("cannot read the config file " + path);
  toml::table table;
  try {
    table = toml::parse_file(path);
  } catch (const toml::parse_error& error) {
    throw std::runtime_error(fmt::format("{}:{}: {} (the file is TOML, in UTF-8; text and durations go in quotes)",
                                         path, error.source().begin.line, error.description()));
  }

  std::set<const CLI::Option*> seen;
  for (const auto& [key, value] : table) {
    const std::string where = fmt::format("{}:{}", path, key.source().begin.line);
    std::string name(key.str());
    std::ranges::replace(name, '_', '-');
    CLI::Option* option = app.get_option_no_throw("--" + name);
    if (option == nullptr || option->get_envname().empty() || name == "config") {
      throw std::runtime_error(fmt::format("{}: unknown setting {}", where, wire::in_quotes(key.str())));
    }
    if (!seen.insert(option).second) throw std::runtime_error(fmt::format("{}: {} is set twice", where, name));
    if (option->count() > 0) continue;

    std::ostringstream text;
    value.is_string() ? text << value.as_string()->get() : text << toml::node_view(value);
    try {
      option->add_result(text.str())->run_callback();
    } catch (const CLI::Error& error) {
      throw std::runtime_error(fmt::format("{}: {}", where, error.what()));
    }
  }
}

// Only a warning: the environment is shared with the CLI, and container platforms add variables named after services.
void warn_of_unknown_variables(const CLI::App& app) {
  std::set<std::string> known{"HALFMQ_SERVER", "HALFMQ_TIMEOUT", "HALFMQ_JSON"};
  for (const CLI::Option* option : app.get_options()) known.insert(option->get_envname());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment(*entry);
    const std::string name(assignment.substr(0, assignment.find('=')));
    if (name.starts_with("HALFMQ_") && !known.contains(name)) {
      spdlog::warn("unknown setting {} in the environment is ignored", wire::in_quotes(name));
    }
  }
}

void start(CLI::App& app, Settings& settings) {
  if (!settings.config.empty()) read_config(app, settings.config);
  const ServerOptions& server = settings.server;
  if (!server.listen && !server.rocketmq_listen)
    throw CLI::ValidationError("--listen", "with --rocketmq-listen off too, the broker would have no listener");
  if (server.rocketmq_advertise && server.rocketmq_advertise->port == 0)
    throw CLI::ValidationError("--rocketmq-advertise", "needs a port other than 0");
  if (server.data_dir.empty()) throw CLI::ValidationError("--data-dir", "is empty");

  if (const std::uint64_t quota = server.engine.core.space.max_log_bytes; quota > 0) {
    if (quota < kSmallestQuota) throw CLI::ValidationError("--max-log-size", "must be at least 16MB");
    // Space is freed a segment at a time.
    std::size_t& segment = settings.server.engine.log.segment_bytes;
    segment = std::min(segment, quota / 16);
  }

  if (app.got_subcommand("verify")) return run_verify(server.data_dir);
  if (app.got_subcommand("repair")) return run_repair(server.data_dir);

  spdlog::set_default_logger(spdlog::stdout_color_mt("broker"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  warn_of_unknown_variables(app);
  serve(settings.server);
}

}  // namespace
}  // namespace halfmq::broker

int main(int argc, char** argv) {
  halfmq::broker::Settings settings;
  return halfmq::flags::run("halfmq-broker", "The HalfMQ broker.", argc, argv, [&](CLI::App& app) {
    halfmq::broker::define_options(app, settings);
    app.callback([&] { halfmq::broker::start(app, settings); });
  });
}
