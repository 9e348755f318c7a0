#include "testing/broker_process.hpp"

#include <algorithm>
#include <stdexcept>
#include <tuple>

namespace halfmq::harness {

BrokerProcess::BrokerProcess(std::vector<std::string> flags, const std::filesystem::path& parent, std::string program)
    : directory_(parent), program_(std::move(program)), flags_(std::move(flags)) {
  start();
}

int BrokerProcess::stop(int signal) {
  process_->signal(signal);
  return process_->wait();
}

void BrokerProcess::start() {
  std::vector<std::string> command{program_,           "--data-dir",     data_dir(),
                                   "--listen",         address(),        "--rocketmq-listen",
                                   rocketmq_address(), "--admin-listen", admin_address()};
  // The port below a reserved one may be reserved for another broker.
  if (std::ranges::count(flags_, "--no-vip-channel=false") == 0) command.emplace_back("--no-vip-channel");
  command.insert(command.end(), flags_.begin(), flags_.end());
  process_ = std::make_unique<Process>(command);
  std::ignore = await_ready(*process_);
}

std::string await_ready(Process& broker) {
  constexpr std::string_view kLabel = "ready on ";
  std::string log;
  const auto is_ready = [&] { return (log = broker.output()).find(kLabel) != std::string::npos; };
  if (!wait_until([&] { return is_ready() || broker.status(); }) || !is_ready()) {
    throw std::runtime_error("the broker did not start: " + broker.errors());
  }
  const auto start = log.find(kLabel) + kLabel.size();
  return log.substr(start, log.find(',', start) - start);
}

}  // namespace halfmq::harness
