#pragma once

#include "broker/core/consume/dispatcher.hpp"
#include "broker/core/pull/filters.hpp"
#include "broker/core/pull/long_polls.hpp"
#include "broker/core/pull/queue_locks.hpp"
#include "broker/core/pull/retry_queue.hpp"

namespace halfmq::broker {

// Most consumers are set to start at the end, yet RocketMQ gives them the whole of a queue until its messages begin to
// expire, by default at this age. Applications rely on that when their producer starts first.
inline constexpr Duration kYoungQueue = std::chrono::hours(72);

// The parts of the core that serve pull consumers, which read queues by offset. The protocol handler also keeps a
// Puller for each connection and group.
struct PullFace {
  const State& state;
  Host& host;
  Catalog& catalog;
  TimeIndex& time_index;
  Dispatcher& dispatcher;  // Tracks pull consumers as well as members, since a group cannot have both.
  Failures& failures;
  OffsetEpochs& epochs;
  Matcher& matcher;
  Traffic& traffic;

  Offsets offsets;
  Filters filters;
  QueueLocks locks;
  LongPolls long_polls;
  RetryQueues retry_queues;
};

}  // namespace halfmq::broker
