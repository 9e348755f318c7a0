#pragma once

#include <memory>
#include <random>

#include "examples/checkout/shop.hpp"
#include "testing/broker_process.hpp"

namespace halfmq::bench {

// The checkout example as real processes: a broker, and three services with a new database each.
class CheckoutProcesses {
 public:
  // `server` is the URL of a database server, or empty for SQLite.
  CheckoutProcesses(const std::string& mode, std::string server, const std::string& dir);
  CheckoutProcesses(const CheckoutProcesses&) = delete;
  CheckoutProcesses& operator=(const CheckoutProcesses&) = delete;
  ~CheckoutProcesses();

  [[nodiscard]] const checkout::Shop& shop() const { return shop_; }

  // start_buyer() starts a buyer in a process of its own, whose order numbers begin here.
  static constexpr std::int64_t kFirstOutsideOrder = 1'000'000'000;
  void start_buyer();

  // Kills the broker, a service or that buyer, and starts it again. The calling thread must live as long as the
  // processes.
  void kill_one();

  // Kills the buyer, and waits until no workflow, message or prepared transaction is left. False if some remain.
  [[nodiscard]] bool settle();

 private:
  [[nodiscard]] std::unique_ptr<harness::Process> start(std::vector<std::string> arguments) const;
  void start_service(std::size_t index);
  void on_server(const std::string& verb, const std::string& options = "") const;
  [[nodiscard]] bool has_prepared_transactions() const;

  std::string mode_;
  std::string server_;
  std::string name_;  // The prefix of the databases' names.
  harness::TemporaryDirectory directory_;
  harness::BrokerProcess broker_;
  checkout::Shop shop_;
  std::array<std::unique_ptr<harness::Process>, checkout::kServices.size()> services_;
  std::unique_ptr<harness::Process> buyer_;
  std::int64_t next_order_ = kFirstOutsideOrder;
  std::vector<std::size_t> victims_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace halfmq::bench
