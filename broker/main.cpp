// halfmq-broker: serves, or does one of a few things with its settings or its stopped directory.
#include <mimalloc.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <csignal>
#include "broker/offline_commands.hpp"
#include "broker/server/logging.hpp"
#include "broker/settings/settings.hpp"

namespace halfmq::broker {
namespace {

// The allocator gives memory back to the kernel after 25 ms by default, and a busy broker then faults it in again and
// again. It also does so only while it is being used, so an idle broker would keep its peak.
ServerHooks tune_allocator() {
#ifdef HALFMQ_SANITIZED
  return {};
#else
#if MI_MALLOC_VERSION >= 212
  mi_option_set(mi_option_purge_delay, 1000);
#else
  mi_option_set(mi_option_decommit_delay, 1000);
#endif
  return {.became_idle = [] { mi_collect(true); }};
#endif
}

Credentials unless_expired(const Settings& settings, Credentials credentials) {
  if (const auto complaint = settings.expired(credentials)) throw flags::BadUsage(*complaint);
  return credentials;
}

void start(const CLI::App& app, Settings& settings) {
  ::umask(S_IRWXG | S_IRWXO);  // LevelDB's files would be open to everybody.
  if (app.got_subcommand("verify")) return run_verify(settings.resolve_data_dir());
  if (app.got_subcommand("restore"))
    return run_restore(app.get_subcommand("restore")->get_option("--from")->as<std::string>(),
                       settings.resolve_data_dir());
  if (app.got_subcommand("repair"))
    return run_repair(settings.resolve_data_dir(), app.get_subcommand("repair")->count("--leave-cluster") > 0);

  const ServerOptions options = settings.resolve();
  if (app.got_subcommand("check-config")) unless_expired(settings, options.credentials);
  if (!app.get_subcommands().empty()) {
    for (const std::string& warning : settings.warnings()) fmt::print(stderr, "halfmq-broker: {}\n", warning);
    return fmt::print("{}", app.got_subcommand("print-config") ? settings.effective() : "The settings are valid.\n");
  }
  // A reload that comes before the server listens for it must not end the process.
  std::ignore = std::signal(SIGHUP, SIG_IGN);
  const Logging logging;
  for (const std::string& warning : settings.warnings()) spdlog::warn("{}", warning);
  // Clients that verify no certificate still work, so a broker that restarts by itself must not stay down for this.
  if (const auto complaint = settings.expired(options.credentials)) spdlog::warn("{}", *complaint);
  ServerHooks hooks = tune_allocator();
  hooks.reread_credentials = [&settings] { return unless_expired(settings, settings.read_credentials()); };
  serve(options, hooks);
}

void define(CLI::App& app, std::optional<Settings>& settings) {
  settings.emplace(app);
  app.fallthrough()->require_subcommand(0, 1);
  app.add_subcommand("check-config", "Check the settings and the files that they name, and start nothing");
  app.add_subcommand("print-config", "Check the settings, and print each setting with where it comes from");
  app.add_subcommand("verify", "Check a stopped broker's data directory against its checksums");
  app.add_subcommand("repair", "Salvage a damaged data directory, keep the old log aside, and report what was lost")
      ->add_flag("--leave-cluster")
      ->description("Salvage the last survivor of a cluster, as a single broker that is held");
  app.add_subcommand("restore", "Fill a new --data-dir from a backup, or from the last survivor of a cluster")
      ->add_option("--from", "The backup, or the survivor's data directory")
      ->type_name("DIR")
      ->expected(1)
      ->required();
  app.callback([&] { start(app, settings.value()); });
}

}  // namespace
}  // namespace halfmq::broker

int main(int argc, char** argv) {
  std::optional<halfmq::broker::Settings> settings;
  return halfmq::flags::run("halfmq-broker", "The HalfMQ broker.", argc, argv,
                            [&](CLI::App& app) { halfmq::broker::define(app, settings); });
}
