#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>

#include "examples/checkout/business.hpp"
#include "examples/doomed_database.hpp"
#include "halfmq/connection.hpp"

namespace checkout {

enum class Mode : std::uint8_t { local, message, saga, tcc, two_phase };

[[nodiscard]] inline std::map<std::string, Mode> mode_names() {
  return {{"local", Mode::local},
          {"message", Mode::message},
          {"saga", Mode::saga},
          {"tcc", Mode::tcc},
          {"two-phase", Mode::two_phase}};
}

inline constexpr std::array kServices{"order", "stock", "account"};

// Where everything is.
struct Shop {
  halfmq::ConnectionOptions broker;
  Mode mode = Mode::saga;
  std::filesystem::path directory = ".";  // For the services' sockets and SQLite files.
  std::string databases;                  // A URL, with {} for each service's name. If empty, SQLite.
  std::chrono::milliseconds timeout = std::chrono::seconds(3);  // Of a TCC or a two-phase order.
  DoomedDatabase::Fate fate;

  // In the local mode, all three are the same.
  [[nodiscard]] std::shared_ptr<halfmq::Database> database_of(const std::string& service) const;
  [[nodiscard]] std::string socket_of(const std::string& service) const { return directory / (service + ".sock"); }
};

void set_up(const Shop& shop);

// Runs a service until the process ends. Prints "ready" first.
[[noreturn]] void serve(const Shop& shop, const std::string& service);

struct Audit {
  std::vector<std::int64_t> completed;  // Their ids, in order.
  std::int64_t cancelled = 0;
  std::vector<std::string> faults;
};

// Checks that no order is processing, nothing is frozen, and that each item and account lacks exactly what its
// completed orders took.
[[nodiscard]] Audit audit(const Shop& shop);

}  // namespace checkout
