#pragma once

#include <memory>
#include <string>
#include <vector>

#include "testing/process.hpp"
#include "testing/socket.hpp"

namespace halfmq::harness {

// A real halfmq-broker on free loopback ports, with a temporary data directory. It is ready on construction.
class BrokerProcess {
 public:
  explicit BrokerProcess(std::vector<std::string> flags = {},
                         const std::filesystem::path& parent = std::filesystem::temp_directory_path(),
                         std::string program = sibling_program("halfmq-broker"));

  [[nodiscard]] const std::string& address() const { return native_.address(); }
  [[nodiscard]] const std::string& rocketmq_address() const { return rocketmq_.address(); }
  [[nodiscard]] const std::string& admin_address() const { return admin_.address(); }
  [[nodiscard]] std::filesystem::path data_dir() const { return directory_.path() / "data"; }
  [[nodiscard]] Process& process() { return *process_; }

  // They count from the next start.
  [[nodiscard]] std::vector<std::string>& flags() { return flags_; }

  // Sends the signal, and returns the broker's exit status.
  int stop(int signal);

  // Starts the broker again, on the same directory and ports. Throws, with its output, if it does not become ready.
  void start();

 private:
  TemporaryDirectory directory_;
  std::string program_;
  std::vector<std::string> flags_;
  ReservedPort native_;
  ReservedPort rocketmq_;
  ReservedPort admin_;
  std::unique_ptr<Process> process_;
};

// Waits for a broker's ready line, and returns its native address. Throws if the broker ends instead.
[[nodiscard]] std::string await_ready(Process& broker);

}  // namespace halfmq::harness
