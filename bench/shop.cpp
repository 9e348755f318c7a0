#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/json/value_from.hpp>

#include "bench/checkout_processes.hpp"
#include "bench/workloads.hpp"
#include "examples/checkout/buyer.hpp"

namespace halfmq::bench {
namespace {

// Places orders, and remembers what it was told of each.
class Customers {
 public:
  Customers(const checkout::Shop& shop, const Pace& pace, bool hot)
      : hot_(hot),
        driver_(pace, [this](Driver::Job job) { begin(job); }),
        buyer_(checkout::Buyer::of(shop)),
        threads_(buyer_->blocks() ? pace.in_flight : 0) {}

  Report run() {
    Report report = driver_.run();
    report.totals = tally_.totals();
    return report;
  }

  // The orders that were said to be completed, by their ids.
  [[nodiscard]] std::vector<std::int64_t> completed() {
    const std::lock_guard lock(mutex_);
    std::ranges::sort(completed_);
    return completed_;
  }

 private:
  void begin(Driver::Job job) {
    tally_.committed(job.number);
    const auto buy = [this, job] {
      buyer_->buy(checkout::Order::numbered(static_cast<std::int64_t>(job.number), hot_),
                  [this, job](const Result<bool>& outcome) { end(job, outcome); });
    };
    buyer_->blocks() ? boost::asio::post(threads_, buy) : buy();
  }

  void end(Driver::Job job, const Result<bool>& outcome) {
    if (outcome) tally_.delivered(job.number, Clock::now() - job.due);
    if (const std::lock_guard lock(mutex_); outcome && outcome.value())
      completed_.push_back(static_cast<std::int64_t>(job.number));
    driver_.end(Status(outcome));
  }

  bool hot_;
  Tally tally_;
  std::mutex mutex_;
  std::vector<std::int64_t> completed_;
  Driver driver_;
  std::unique_ptr<checkout::Buyer> buyer_;
  boost::asio::thread_pool threads_;
};

}  // namespace

boost::json::object run_shop(const ShopDrill& drill, Pace pace, const std::string& dir) {
  CheckoutProcesses floor(drill.mode, drill.database, dir);
  const bool has_threads = floor.shop().mode != checkout::Mode::saga && floor.shop().mode != checkout::Mode::message;
  if (pace.in_flight == 0) pace.in_flight = has_threads ? 16 : 512;
  Customers customers(floor.shop(), pace, drill.hot);

  if (drill.kills > 0) floor.start_buyer();
  const auto start = Clock::now();
  auto running = std::async(std::launch::async, [&] { return customers.run(); });
  for (std::uint32_t kill = 1; kill <= drill.kills; ++kill) {
    running.wait_until(start + pace.duration * kill / (drill.kills + 1));
    floor.kill_one();
  }
  const Report report = running.get();

  const bool settled = floor.settle();
  checkout::Audit audit = checkout::audit(floor.shop());
  if (!settled) audit.faults.emplace_back("workflows, messages or prepared transactions are left");
  if (report.failed > 0) audit.faults.push_back("an order has no outcome: " + report.first_error);
  std::erase_if(audit.completed, [](std::int64_t id) { return id >= CheckoutProcesses::kFirstOutsideOrder; });
  // An order without an outcome may still have been completed.
  const auto told = customers.completed();
  if (report.failed > 0 ? !std::ranges::includes(audit.completed, told) : audit.completed != told)
    audit.faults.emplace_back("the orders that are completed are not those that the buyer was told of");
  if (audit.completed.empty()) audit.faults.emplace_back("no order was completed");
  audit.faults.resize(std::min<std::size_t>(audit.faults.size(), 10));

  return {{"mode", drill.mode},
          {"orders_per_s", report.per_second()},
          {"completed", audit.completed.size()},
          {"cancelled", report.totals.delivered - told.size()},
          {"p50_ms", report.totals.latency.milliseconds_at(0.5)},
          {"p99_ms", report.totals.latency.milliseconds_at(0.99)},
          {"backlog", boost::json::value_from(report.backlog)},
          {"kills", drill.kills},
          {"faults", boost::json::value_from(audit.faults)},
          {"audit_ok", audit.faults.empty()}};
}

}  // namespace halfmq::bench
