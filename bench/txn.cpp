#include <algorithm>

#include "bench/audited_topic.hpp"
#include "bench/workloads.hpp"
#include "halfmq/producer.hpp"

namespace halfmq::bench {
namespace {

class Pipeline {
 public:
  Pipeline(const Load& load, Way way, AuditedTopic& topic)
      : messages_(load.messages),
        topic_(topic),
        driver_(load.pace, [this, way](Driver::Job job) { end_unless(begin(way, job)); }),
        producer_(Producer::connect({.connection = unbounded(load.server), .group = topic.name()}).value()) {}

  Report run() {
    const auto start = Clock::now();
    Report report = driver_.run();
    report.totals = topic_.finish();
    report.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return report;
  }

 private:
  Status begin(Way way, Driver::Job job) {
    const std::uint64_t first = job.number * messages_;
    const auto stored = [this, first](const auto& result) { end(first, Status(result)); };
    if (way == Way::send) return producer_.send_async(topic_.message(first, job.due), stored);
    if (way == Way::batch) {
      Batch batch = producer_.batch();
      for (std::uint32_t index = 0; index < messages_; ++index) batch.send(topic_.message(first + index, job.due));
      return batch.commit_async(stored);
    }

    std::vector<Message> messages;
    messages.reserve(messages_);
    for (std::uint32_t index = 0; index < messages_; ++index)
      messages.push_back(topic_.message(first + index, job.due));
    return producer_.prepare_async(std::move(messages), [this, first](Result<Transaction> prepared) {
      const auto committed = [this, first](const Status& status) { end(first, status); };
      end_unless(prepared ? prepared->commit_async(committed) : prepared.error());
    });
  }

  void end(std::uint64_t first, const Status& status) {
    for (std::uint32_t index = 0; status && index < messages_; ++index) topic_.committed(first + index);
    driver_.end(status);
  }

  void end_unless(const Status& started) {
    if (!started) driver_.end(started);
  }

  std::uint32_t messages_;
  AuditedTopic& topic_;
  Driver driver_;
  Producer producer_;
};

}  // namespace

Report run_messages(const Load& load, Way way) {
  const std::uint64_t credit = std::uint64_t{8} * load.pace.in_flight * load.messages;
  AuditedTopic topic(load.server, load.body_bytes,
                     static_cast<std::uint32_t>(std::clamp<std::uint64_t>(credit, 64, 10'000)), load.topics);
  BackgroundLoad background(unbounded(load.server), topic.name() + "-burden", load.background, load.body_bytes);
  Report report = Pipeline(load, way, topic).run();
  report.drained = background.remove();
  topic.delete_topics();
  return report;
}

}  // namespace halfmq::bench
