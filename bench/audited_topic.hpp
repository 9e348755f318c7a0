#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/harness/tally.hpp"
#include "halfmq/consumer.hpp"

namespace halfmq::bench {

// A body that carries its number, and the time from which its latency counts. Throws if `bytes` are too few for that.
[[nodiscard]] std::string stamped_body(std::uint32_t bytes, std::uint64_t number, Clock::time_point start);
// Counts the arrival of a stamped body. Returns false for a duplicate.
bool tally_arrival(Tally& tally, std::string_view body);

// A new topic, or several, whose consumers tally what arrives.
class AuditedTopic {
 public:
  AuditedTopic(const std::string& server, std::uint32_t body_bytes, std::uint32_t credit, std::uint32_t topics = 1);

  // The first topic's name, which the workloads also use for their groups.
  [[nodiscard]] const std::string& name() const { return names_.front(); }

  // Thread-safe.
  [[nodiscard]] Message message(std::uint64_t number, Clock::time_point start) const {
    return {.topic = names_[number % names_.size()], .body = stamped_body(body_bytes_, number, start)};
  }
  void committed(std::uint64_t number) { tally_.committed(number); }

  // Waits until all that was committed has been acknowledged, or nothing has come for a while.
  [[nodiscard]] Tally::Totals finish();
  void delete_topics();

 private:
  ConnectionOptions connection_;
  std::vector<std::string> names_;
  std::uint32_t body_bytes_;
  Tally tally_;
  std::vector<Consumer> consumers_;
};

}  // namespace halfmq::bench
