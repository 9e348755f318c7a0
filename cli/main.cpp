// halfmq: the options that every command has, and how a failure becomes an exit status.
#include <fstream>
#include <iostream>

#include "cli/syntax.hpp"
#include "proto/endpoint.hpp"
#include "proto/text.hpp"

namespace halfmq::cli {
namespace {

constexpr int kOutcomeUnknownStatus = 3;

// Enough for a broker that a script has just started, and short enough for a person who has forgotten to.
constexpr std::chrono::seconds kConnectTimeout{2};

// The password never comes from a flag, which other users of the machine could read.
std::string read_password(const std::string& file) {
  const char* variable = std::getenv("HALFMQ_PASSWORD");
  if (file.empty()) return variable != nullptr ? variable : "";
  std::string line;
  if (std::ifstream input(file); !std::getline(input, line))
    throw std::runtime_error("cannot read a password from " + file);
  if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

void define(CLI::App& app, Arguments& args) {
  auto& connection = args.globals.connection;
  connection.log = [](std::string_view line) { std::cerr << "halfmq: " + std::string(line) + "\n"; };
  flags::require_command(*app.fallthrough());
  flags::from_environment(app.add_option("--server", connection.server, "The broker, or nodes of a cluster")
                              ->type_name("HOST:PORT,...")
                              ->capture_default_str());
  flags::from_environment(app.add_flag("--json", args.globals.json, "Print JSON, for scripts"));
  flags::from_environment(app.add_option("--user", connection.user, "Its password comes from HALFMQ_PASSWORD"));
  flags::from_environment(app.add_option("--password-file", args.password_file, "Or from this file's first line")
                              ->check(CLI::ExistingFile));
  flags::from_environment(app.add_flag("--tls", connection.tls, "Use TLS, and trust the system's authorities"));
  flags::from_environment(
      app.add_option("--tls-ca", connection.tls_ca, "Use TLS, and trust those in this PEM file")->type_name("FILE"));
  const auto* timeout = flags::from_environment(
      flags::add_duration(app, "--timeout", connection.timeout,
                          "How long to wait for an answer; if given, also for a connection, which otherwise gets 2s"));
  app.parse_complete_callback([&args, &connection, timeout] {
    if (wire::parse_endpoints(connection.server).empty())
      throw flags::BadUsage("the server " + wire::in_quotes(connection.server) + " is not HOST:PORT");
    connection.password = read_password(args.password_file);
    if (!connection.user.empty() && connection.password.empty())
      throw flags::BadUsage("a user needs a password, in HALFMQ_PASSWORD or --password-file");
    connection.connect_timeout = timeout->count() > 0 ? connection.timeout : kConnectTimeout;
  });
  define_messaging(app, args);
  define_operating(app, args);
}

}  // namespace

CLI::App& add_noun(CLI::App& app, const std::string& name, const std::string& description) {
  CLI::App& added = *app.add_subcommand(name, description);
  flags::require_command(added);
  return added;
}

CLI::App& add_listing(CLI::App& app, Arguments& args) {
  listing::Options& options = args.globals.listing;
  app.add_option("--filter", options.filter, "Only the rows that have each of these words")->type_name("WORDS");
  app.add_option("--sort", options.sort, "Fields of the JSON output; --sort=-NAME puts the highest first")
      ->type_name("NAME,...");
  flags::add_count(app, "--limit", args.limit, "Only the first rows");
  return *app.parse_complete_callback([&] { options.limit = args.limit > 0 ? args.limit : options.limit; });
}

CLI::App& add_command(CLI::App& parent, const std::string& name, Operands operands, const std::string& description,
                      std::function<void()> action) {
  CLI::App& added = *parent.add_subcommand(name, description);
  for (const auto& [operand, value] : operands) added.add_option(operand, value)->required();
  return *added.callback([action = std::move(action)] {
    try {
      action();
    } catch (const Exception& failure) {
      const Error& error = failure.error();
      if (error.refused()) throw;
      const std::string hint = error.transaction ? "; ask with: halfmq txn show " + to_string(*error.transaction) : "";
      throw flags::Failure(kOutcomeUnknownStatus, error.message + hint);
    }
  });
}

}  // namespace halfmq::cli

int main(int argc, char** argv) {
  halfmq::cli::Arguments arguments;
  return halfmq::flags::run("halfmq", "Sends, consumes and administers on a HalfMQ broker.", argc, argv,
                            [&](CLI::App& app) { halfmq::cli::define(app, arguments); });
}
