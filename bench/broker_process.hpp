#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/process.hpp"

namespace halfmq::harness {

// A real halfmq-broker on free loopback ports, with a temporary data directory. It is ready on construction.
class BrokerProcess {
 public:
  explicit BrokerProcess(std::vector<std::string> flags = {},
                         const std::filesystem::path& parent = std::filesystem::temp_directory_path());

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] const std::string& rocketmq_address() const { return rocketmq_address_; }
  [[nodiscard]] const std::string& admin_address() const { return admin_address_; }
  [[nodiscard]] std::filesystem::path data_dir() const { return directory_.path() / "data"; }
  [[nodiscard]] Process& process() { return *process_; }

  // Returns its exit status.
  int stop(int signal);

  // Starts it again, on the same directory and ports. Throws, with what it said, if it does not become ready.
  void start();

 private:
  TemporaryDirectory directory_;
  std::vector<std::string> flags_;
  std::string address_ = "127.0.0.1:0";
  std::string rocketmq_address_ = "127.0.0.1:0";
  std::string admin_address_ = "127.0.0.1:0";
  std::unique_ptr<Process> process_;
};

// Waits for a broker's ready line, and returns the address that follows `label` in it. Throws if the broker ends
// instead.
[[nodiscard]] std::string await_ready(Process& broker, std::string_view label = "ready on ");

}  // namespace halfmq::harness
