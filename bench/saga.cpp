#include <random>
#include <thread>

#include "bench/workloads.hpp"
#include "halfmq/initiator.hpp"
#include "workflow/task_receiver.hpp"

namespace halfmq::bench {
namespace {

// A service with no database, whose steps succeed at once.
class EmptyService {
 public:
  EmptyService(const std::string& server, const std::string& name) : tasks_(unbounded(server), terms_of(name)) {
    tasks_.open().value();
    thread_ = std::jthread([this] { work(); });
  }
  EmptyService(const EmptyService&) = delete;
  EmptyService& operator=(const EmptyService&) = delete;
  ~EmptyService() { tasks_.stop(); }

 private:
  static wire::Serve terms_of(const std::string& name) {
    wire::Serve terms;
    terms.set_service(name);
    terms.set_credit(wire::kMaxCredit);
    terms.set_lease_ms(30'000);
    return terms;
  }

  void work() {
    for (std::vector<wire::Command> taken;
         !(taken = tasks_.take(client::TaskReceiver::Line::work, SIZE_MAX)).empty();) {
      wire::Reports reports;
      for (const wire::Command& command : taken) {
        wire::Report& report = *reports.add_items();
        *report.mutable_task() = command.task();
        report.set_ending(wire::Report::DONE);
      }
      tasks_.report(std::move(reports));
    }
  }

  client::TaskReceiver tasks_;
  std::jthread thread_;
};

}  // namespace

Report run_sagas(const Load& load) {
  const std::string name = "halfmq-bench-" + std::to_string(std::random_device()());
  const EmptyService first(load.server, name + "-a");
  const EmptyService second(load.server, name + "-b");
  Tally tally;
  std::optional<Initiator> initiator;
  Driver driver(load.pace, [&](Driver::Job job) {
    tally.committed(job.number);
    const Saga saga{.id = name + "-" + std::to_string(job.number),
                    .steps = {{name + "-a", "step"}, {name + "-b", "step"}}};
    const Status started = initiator->run_async(saga, [&, job](const Result<WorkflowInfo>& outcome) {
      if (outcome && outcome->committed()) tally.delivered(job.number, Clock::now() - job.due);
      driver.end(Status(outcome));
    });
    if (!started) driver.end(started);
  });
  initiator = Initiator::connect(unbounded(load.server)).value();
  Report report = driver.run();
  initiator.reset();
  report.totals = tally.totals();
  return report;
}

}  // namespace halfmq::bench
