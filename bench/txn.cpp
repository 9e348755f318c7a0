#include <algorithm>

#include "bench/audited_topic.hpp"
#include "bench/workloads.hpp"
#include "halfmq/producer.hpp"

namespace halfmq::bench {
namespace {

class Pipeline {
 public:
  Pipeline(const Load& load, AuditedTopic& topic)
      : topic_(topic),
        driver_(load.pace, [this](Driver::Job job) { begin(job); }),
        producer_(Producer::connect({.connection = unbounded(load.server), .group = topic.name()}).value()) {}

  Report run() {
    const auto start = Clock::now();
    Report report = driver_.run();
    report.totals = topic_.finish();
    report.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return report;
  }

 private:
  void begin(Driver::Job job) {
    std::vector<Message> messages;
    messages.push_back(topic_.message(job.number, job.due));
    end_unless(producer_.prepare_async(std::move(messages), [this, number = job.number](Result<Transaction> prepared) {
      prepared ? commit(number, prepared.value()) : driver_.end(prepared.error());
    }));
  }

  void commit(std::uint64_t number, Transaction& transaction) {
    end_unless(transaction.commit_async([this, number](const Status& status) {
      if (status) topic_.committed(number);
      driver_.end(status);
    }));
  }

  void end_unless(const Status& started) {
    if (!started) driver_.end(started);
  }

  AuditedTopic& topic_;
  Driver driver_;
  Producer producer_;
};

}  // namespace

Report run_txn(const Load& load) {
  AuditedTopic topic(load.server, load.body_bytes, std::clamp(8 * load.pace.in_flight, 64U, 10'000U));
  return Pipeline(load, topic).run();
}

}  // namespace halfmq::bench
