#pragma once

#include <spdlog/spdlog.h>

#include <random>

#include "broker/core/common/host.hpp"

namespace halfmq::broker {

// The Host of a real broker: the system's clocks and random numbers, and logging through spdlog.
class SystemHost final : public Host {
 public:
  explicit SystemHost(Duration ahead = {}) { skip(ahead); }

  [[nodiscard]] Time wall_time() const override {
    return std::chrono::floor<Duration>(std::chrono::system_clock::now()) + skipped();
  }
  [[nodiscard]] Duration elapsed() const override {
    return std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch());
  }
  std::uint64_t random() override { return std::uniform_int_distribution<std::uint64_t>()(device_); }
  void warn(const std::string& line) override { spdlog::warn("{}", line); }
  void audit(const std::string& line) override { spdlog::info("audit: {}", line); }

 private:
  std::random_device device_;
};

}  // namespace halfmq::broker
