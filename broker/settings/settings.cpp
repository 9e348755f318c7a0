#include "broker/settings/settings.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include "broker/server/listener.hpp"
#include "broker/settings/toml_file.hpp"
#include "broker/settings/users_file.hpp"
#include "proto/net/stream.hpp"

namespace halfmq::broker {
namespace {

constexpr std::uint64_t kSmallestQuota = 16'000'000;
constexpr std::uint64_t kSmallestBudget = 64'000'000;
constexpr std::uint64_t kScrubRate = 8 * wire::kMiB;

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

// Formats a TOML value as it would be typed after its flag.
std::string typed(const toml::node& value) {
  std::ostringstream text;
  if (const auto* items = value.as_array()) {
    for (const auto& item : *items) text << (text.tellp() > 0 ? "," : "") << typed(item);
  } else {
    value.is_string() ? text << value.as_string()->get() : text << toml::node_view(value);
  }
  return text.str();
}

void require(bool holds, const std::string& flag, const std::string& otherwise) {
  if (!holds) throw CLI::ValidationError(flag, otherwise);
}

net::Tls read_tls(const std::string& certificate, const std::string& key) try {
  net::Tls tls = net::server_tls(certificate, key);
  require_private(key);
  return tls;
} catch (const std::runtime_error& error) {
  throw flags::BadUsage(error.what());
}

// The size of the file system that the directory is on, or will be on.
std::uint64_t volume_of(std::filesystem::path directory) {
  directory = absolute(directory);
  while (!exists(directory)) directory = directory.parent_path();
  const std::uint64_t bytes = space(directory).capacity;
  return bytes > 0 ? bytes : UINT64_MAX;  // Some file systems report no size.
}

// Space is freed a segment at a time, and a checkpoint needs space too, so both are kept small relative to the disk.
void fit_to_space(EngineOptions& engine, std::uint64_t volume, bool min_free_is_set) {
  SpaceLimits& limits = engine.core.space;
  limits.volume_bytes = volume;
  if (!min_free_is_set) limits.min_free_bytes = std::min(limits.min_free_bytes, volume / 4);
  const std::uint64_t room = limits.max_log_bytes > 0 ? std::min(limits.max_log_bytes, volume) : volume;
  engine.log.segment_bytes = std::min(engine.log.segment_bytes, room / 16);
  engine.checkpoints.log_bytes = std::min(engine.checkpoints.log_bytes, volume / 64);
}

void require_sound_listeners(const ServerOptions& options) {
  std::map<std::string, std::string> taken;
  for (const auto& [flag, address] : {std::pair{"--listen", options.listen},
                                      {"--rocketmq-listen", options.rocketmq_listen},
                                      {"--admin-listen", options.admin_listen},
                                      {"--peer-listen", options.peer_listen}}) {
    if (!address) continue;
    const auto [first, is_free] = taken.emplace(wire::to_string(*address), flag);
    require(is_free || address->port == 0, flag, "has the same address as " + first->second);
    if (std::string_view(flag) == "--peer-listen" || is_loopback(flag, *address)) continue;
    const std::string refusal = "will not listen on " + wire::to_string(*address) + ": ";
    if (!options.credentials.users && !options.allow_anonymous) {
      throw flags::BadUsage(refusal +
                            "anyone who can reach it could read and change everything; set --users-file, or "
                            "--allow-anonymous if that is meant");
    }
    if (options.credentials.users && !options.credentials.tls && !options.allow_plaintext) {
      throw flags::BadUsage(
          refusal +
          "passwords would cross the network unencrypted; set --tls-cert, or --allow-plaintext if that is meant");
    }
  }
}

}  // namespace

Settings::Settings(CLI::App& app) {
  CoreOptions& core = server_.engine.core;
  CheckOptions& checks = core.checks;
  options_ = {
      app.add_option("--config", config_, "A TOML file whose keys are the names of these options")->type_name("FILE"),
      app.add_option("--data-dir", server_.data_dir, "Where to keep the log and the index")
          ->type_name("DIR")
          ->default_str(server_.data_dir),
      add_endpoint(app, "--listen", server_.listen,
                   "Where to serve the SDKs and the CLI, or off; port 0 picks a free one"),
      add_endpoint(app, "--rocketmq-listen", server_.rocketmq_listen,
                   "Where to serve RocketMQ clients, as their name server and broker, or off"),
      add_endpoint(app, "--rocketmq-advertise", server_.rocketmq_advertise,
                   "Where RocketMQ clients reach this broker, if it is behind NAT or in a container"),
      app.add_flag("--no-vip-channel", server_.no_vip_channel,
                   "Do not also serve RocketMQ clients on the port 2 below theirs"),
      flags::add_durations(app, "--delay-levels", server_.delay_levels.delays,
                           "What RocketMQ's delay levels stand for, from level 1 on"),
      add_endpoint(app, "--admin-listen", server_.admin_listen,
                   "Where to serve the admin page, its API and the metrics, or off"),
      app.add_option("--admin-hosts", server_.admin_hosts,
                     "Host names that the admin page answers to, besides localhost and addresses")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->type_name("NAME,..."),
      app.add_option("--peers", peers_.all, "Every node of the cluster, this one included; the same list on each")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->type_name("HOST:PORT,..."),
      add_endpoint(app, "--peer-listen", server_.peer_listen, "Where to serve the other nodes"),
      add_endpoint(app, "--peer-advertise", peers_.own, "This node's entry in --peers, if it is behind NAT or a proxy"),
      app.add_option("--peer-key-file", peers_.key_file, "A secret that all nodes share; needed beyond loopback")
          ->type_name("FILE"),
      flags::add_count(app, "--feature-level", server_.engine.cluster.feature_level,
                       "Use no feature above this level, so that an upgrade can be undone")
          ->default_str(std::to_string(kHighestFeatureLevel)),
      app.add_option("--users-file", users_file_, "Users, passwords and rights; with it, every client must sign in")
          ->type_name("FILE"),
      app.add_option("--tls-cert", tls_cert_, "A certificate chain in PEM; with it, every client must use TLS")
          ->type_name("FILE"),
      app.add_option("--tls-key", tls_key_, "The certificate's private key")->type_name("FILE"),
      app.add_flag("--allow-anonymous", server_.allow_anonymous, "Allow listening beyond loopback without users"),
      app.add_flag("--allow-plaintext", server_.allow_plaintext,
                   "Allow clients without TLS, where they would be refused"),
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
      min_free_ =
          flags::add_size(app, "--min-free-disk", core.space.min_free_bytes,
                          "New messages are refused when less is free; by default, at most a quarter of the disk"),
      flags::add_size(app, "--scrub-rate", server_.engine.cluster.scrub.bytes_per_second = kScrubRate,
                      "How much of the log is checked for damage each second"),
      flags::add_size(app, "--memory-budget", server_.engine.buffer_bytes,
                      "What all buffers may take together; past it, clients are slowed"),
      flags::add_duration(app, "--test-clock", server_.clock_ahead,
                          "For halfmq::testing: start this far ahead, and let clients move the clock on", {})
          ->each([&core](const std::string&) { core.has_test_clock = true; })
          ->default_str(""),
  };
  for (CLI::Option* option : options_) flags::from_environment(option);
}

std::vector<std::string> Settings::names() const {
  std::vector<std::string> names;
  names.reserve(options_.size());
  for (const CLI::Option* option : options_) names.push_back(option->get_single_name());
  return names;
}

// Gives the file's values to the options that neither a flag nor the environment has set.
void Settings::read_config() {
  if (config_.empty()) return;
  std::set<const CLI::Option*> seen;
  for (const auto& [key, value] : read_toml(config_, false)) {
    const std::string where = place_of(config_, key);
    std::string name(key.str());
    std::ranges::replace(name, '_', '-');
    const auto found = std::ranges::find(options_, name, [](const auto* option) { return option->get_single_name(); });
    if (found == options_.end() || name == "config") {
      throw flags::BadUsage(
          fmt::format("{}: unknown setting {}{}", where, wire::in_quotes(key.str()), flags::suggest(name, names())));
    }
    CLI::Option* option = *found;
    if (!seen.insert(option).second) throw flags::BadUsage(fmt::format("{}: {} is set twice", where, name));
    if (option->count() > 0) continue;
    try {
      option->add_result(typed(value))->run_callback();
    } catch (const CLI::Error& error) {
      throw flags::BadUsage(fmt::format("{}: {}", where, error.what()));
    }
    from_file_.insert(option);
  }
}

std::filesystem::path Settings::resolve_data_dir() {
  read_config();
  require(!server_.data_dir.empty(), "--data-dir", "is empty");
  require(!server_.data_dir.string().starts_with('~'), "--data-dir", "begins with ~, which only a shell expands");
  require(!exists(server_.data_dir) || is_directory(server_.data_dir), "--data-dir", "is not a directory");
  return server_.data_dir;
}

ServerOptions Settings::resolve() {
  std::ignore = resolve_data_dir();
  require(server_.listen || server_.rocketmq_listen, "--listen",
          "with --rocketmq-listen off too, the broker would have no listener");
  require(!server_.rocketmq_advertise || server_.rocketmq_advertise->port != 0, "--rocketmq-advertise",
          "needs a port other than 0");
  require(std::ranges::max(server_.delay_levels.delays) <= wire::kMaxDelay, "--delay-levels",
          "can be at most 366 days");
  require(tls_cert_.empty() == tls_key_.empty(), "--tls-cert", "goes together with --tls-key");
  require(users_file_.empty() || !server_.allow_anonymous, "--allow-anonymous", "contradicts --users-file");

  const std::uint64_t quota = server_.engine.core.space.max_log_bytes;
  require(quota == 0 || quota >= kSmallestQuota, "--max-log-size", "must be at least 16MB");
  require(server_.engine.buffer_bytes >= kSmallestBudget, "--memory-budget", "must be at least 64MB");
  require(server_.engine.cluster.feature_level <= kHighestFeatureLevel, "--feature-level",
          fmt::format("this version supports up to {}", kHighestFeatureLevel));
  fit_to_space(server_.engine, volume_of(server_.data_dir), min_free_->count() > 0);
  server_.credentials = read_credentials();
  resolve_peers(peers_, server_);
  require_sound_listeners(server_);
  return server_;
}

Credentials Settings::read_credentials() const {
  Credentials read;
  if (!users_file_.empty()) read.users = read_users(users_file_);
  if (!tls_cert_.empty()) read.tls = read_tls(tls_cert_, tls_key_);
  if (server_.rocketmq_listen) {
    // Most gRPC clients use TLS by default, and accept any certificate.
    read.rocketmq_tls = read.tls ? read_tls(tls_cert_, tls_key_) : net::self_signed_tls();
    net::offer_http2(read.rocketmq_tls);
  }
  return read;
}

std::optional<std::string> Settings::expired(const Credentials& credentials) const {
  if (!credentials.tls) return std::nullopt;
  const std::time_t expiry = net::expiry_of(credentials.tls).time_since_epoch().count();
  if (expiry > std::time(nullptr)) return std::nullopt;
  return fmt::format("the TLS certificate {} expired at {:%FT%TZ}", tls_cert_, fmt::gmtime(expiry));
}

std::string Settings::effective() const {
  std::string text;
  for (const CLI::Option* option : options_) {
    const std::string name = option->get_single_name();
    if (name == "config") continue;
    const bool is_set = option->count() > 0;
    const std::string value = is_set ? CLI::detail::join(option->results(), ",") : option->get_default_str();
    std::ostringstream literal;
    option->get_expected_min() == 0
        ? literal << std::boolalpha << (is_set && option->as<bool>())
        : literal << toml::toml_formatter(toml::value(value), toml::format_flags::allow_unicode_strings);
    std::string source = from_file_.contains(option) ? "the file" : "a flag or " + option->get_envname();
    if (!is_set) source = "the default";
    const bool is_blank = !is_set && value.empty() && option->get_expected_min() > 0;
    text += is_blank ? fmt::format("# {} is not set\n", name)
                     : fmt::format("{:44}  # from {}\n", name + " = " + literal.str(), source);
  }
  return text;
}

// An unknown variable is only a warning: the environment is shared with the CLI, and container platforms add variables
// named after services.
std::vector<std::string> Settings::warnings() const {
  std::vector<std::string> known{"HALFMQ_SERVER",   "HALFMQ_TIMEOUT",       "HALFMQ_JSON", "HALFMQ_USER",
                                 "HALFMQ_PASSWORD", "HALFMQ_PASSWORD_FILE", "HALFMQ_TLS",  "HALFMQ_TLS_CA"};
  for (const CLI::Option* option : options_) known.push_back(option->get_envname());
  std::vector<std::string> warnings;
  if (server_.credentials.users && server_.peer_listen && !server_.peer_tls)
    warnings.emplace_back(
        "without --peer-key-file, any program on this machine can join the cluster and read all its data");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment(*entry);
    const std::string name(assignment.substr(0, assignment.find('=')));
    if (name.starts_with("HALFMQ_") && std::ranges::count(known, name) == 0)
      warnings.push_back(fmt::format("unknown setting {} in the environment is ignored{}", wire::in_quotes(name),
                                     flags::suggest(name, known)));
  }
  return warnings;
}

}  // namespace halfmq::broker
