// The broker's settings. Each has one name, as a flag, as a variable and as a key of the file.
#pragma once

#include "broker/server/server.hpp"
#include "broker/settings/peer_settings.hpp"
#include "cli/flags/flags.hpp"

namespace halfmq::broker {

class Settings {
 public:
  // Adds the flags. `app` must outlive this.
  explicit Settings(CLI::App& app);

  // After the flags have been parsed: reads the files that they name, and checks the whole. Throws with the cause.
  [[nodiscard]] ServerOptions resolve();
  // Resolves only the data directory, for a command that serves nothing and so needs no users file or TLS key.
  [[nodiscard]] std::filesystem::path resolve_data_dir();

  // After resolve(): reads the users file and the TLS files again. Throws with the cause.
  [[nodiscard]] Credentials read_credentials() const;
  // The complaint, if the certificate has expired.
  [[nodiscard]] std::optional<std::string> expired(const Credentials& credentials) const;

  // After resolve(): every setting and where it came from, as TOML. It holds no secret.
  [[nodiscard]] std::string effective() const;
  // One warning for each unknown HALFMQ_* environment variable.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  void read_config();
  [[nodiscard]] std::vector<std::string> names() const;

  std::vector<CLI::Option*> options_;
  CLI::Option* min_free_ = nullptr;
  ServerOptions server_;
  std::string config_;
  std::string users_file_;
  std::string tls_cert_;
  std::string tls_key_;
  PeerSettings peers_;
  std::set<const CLI::Option*> from_file_;
};

}  // namespace halfmq::broker
