// The parts of the core, grouped by the kind of client that they serve. A protocol handler takes only the group (the
// "face") that it needs. Consumers are served by Dispatcher, Leases or PullFace.
#pragma once

#include "broker/core/admin/dead_letters.hpp"
#include "broker/core/admin/group_admin.hpp"
#include "broker/core/admin/health.hpp"
#include "broker/core/admin/losses.hpp"
#include "broker/core/admin/tracer.hpp"
#include "broker/core/produce/producer_expiry.hpp"
#include "broker/core/produce/publisher.hpp"
#include "broker/core/produce/releaser.hpp"
#include "broker/core/workflow/coordinator.hpp"

namespace halfmq::broker {

struct ProduceFace {
  const State& state;
  Catalog& catalog;
  const Space& space;
  Generations& generations;

  CheckBack check_back;
  Publisher publisher;
  Releaser releaser;
  ProducerExpiry producer_expiry;
  OwnIds ids_by_hand{state, publisher, producer_expiry};  // For what an operator sends.
};

struct WorkflowFace {
  const State& state;

  TaskDispatcher task_dispatcher;
  WorkflowQueries queries;
  Waiters waiters;
  Coordinator coordinator;
};

struct AdminFace {
  const State& state;
  Catalog& catalog;
  TimeIndex& time_index;
  Generations& generations;
  const Traffic& traffic;
  GroupAdmin group_admin;
  DeadLetters dead_letters;
  Admin admin;
  Health health;
  Tracer tracer;
  Losses losses;
};

}  // namespace halfmq::broker
