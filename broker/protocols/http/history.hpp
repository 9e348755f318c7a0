#pragma once

#include <array>
#include <boost/json/object.hpp>
#include <deque>

#include "broker/engine/engine.hpp"

namespace halfmq::broker::http {

// The figures that the admin page draws, over the last hour in which this node has led.
class History {
 public:
  static constexpr Duration kStep = std::chrono::seconds(5);

  explicit History(Engine& engine) : engine_(engine) {}

  // Call it once in each step.
  void take_sample();
  // For each figure, and for `time`, a list of its values. The present one is last. The engine must be serving.
  [[nodiscard]] boost::json::object describe() const;

 private:
  static constexpr std::array kNames{"messages_stored_total",
                                     "transactions_committed_total",
                                     "deliveries_total",
                                     "syncs_total",
                                     "sync_wait_seconds_total",
                                     "lag_messages",
                                     "log_bytes"};
  struct Sample {
    Duration elapsed{};
    std::array<double, kNames.size()> values{};
  };

  [[nodiscard]] Sample sample_now() const;

  Engine& engine_;
  std::deque<Sample> samples_;
};

}  // namespace halfmq::broker::http
