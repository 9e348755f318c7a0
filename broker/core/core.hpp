// The broker's rules. The core has no socket, disk, clock, thread or random source of its own.
//
//   request -> one of the parts decides -> Journal appends a record -> State applies it
//
// A protocol translator calls the part that it needs. The parts know only those that they are given here.
#pragma once

#include "broker/core/admin/admin.hpp"
#include "broker/core/admin/dead_letters.hpp"
#include "broker/core/admin/group_admin.hpp"
#include "broker/core/admin/tracer.hpp"
#include "broker/core/common/catalog.hpp"
#include "broker/core/common/generations.hpp"
#include "broker/core/common/journal.hpp"
#include "broker/core/consume/dispatcher.hpp"
#include "broker/core/produce/check_back.hpp"
#include "broker/core/produce/producer_expiry.hpp"
#include "broker/core/produce/publisher.hpp"
#include "broker/core/produce/releaser.hpp"
#include "broker/core/pull/filters.hpp"
#include "broker/core/pull/long_polls.hpp"
#include "broker/core/pull/offsets.hpp"
#include "broker/core/pull/queue_locks.hpp"
#include "broker/core/retention/expirer.hpp"
#include "broker/core/workflow/coordinator.hpp"
#include "broker/core/workflow/queries.hpp"

namespace halfmq::broker {

struct CoreOptions {
  CheckOptions checks;
  PublishLimits limits;
  Retention retention;
  SpaceLimits space;
  WorkflowLimits workflows;
};

class Core {
  State& state_;
  Host& host_;

 public:
  Core(State& state, storage::LogTail& tail, Host& host, const CoreOptions& options)
      : state_(state),
        host_(host),
        journal(state, tail, host),
        space(state, tail, host, options.space),
        time_index(journal, host),
        catalog(journal, time_index),
        failures(journal, catalog, host),
        check_back(state.transactions(), host, options.checks),
        dispatcher(journal, catalog, failures, host),
        offsets(journal, catalog, failures, host),
        filters(host),
        locks(journal, host),
        long_polls(state),
        publisher(journal, catalog, check_back, dispatcher, space, host, options.limits),
        releaser(journal, host),
        expirer(journal, dispatcher, host, options.retention),
        producer_expiry(journal, check_back, options.retention),
        generations(journal, host),
        task_dispatcher(state.workflows(), host, options.checks.stuck_after),
        queries(state, task_dispatcher),
        waiters(queries, host),
        coordinator(journal, {publisher, space, producer_expiry, task_dispatcher, waiters, generations}, catalog, host,
                    options.workflows, options.retention),
        group_admin(journal, catalog, dispatcher, time_index, host),
        dead_letters(journal, dispatcher),
        admin(state, catalog, check_back, dispatcher, filters, time_index),
        tracer(state, admin, dispatcher) {}

  // Acts on the requests so far, on loaded pages and on the time. Call it after any of them, and by next_deadline().
  // While the disk is far behind, no delayed message is released: millions can fall due together.
  void advance(bool is_congested) {
    journal.mind_clock();
    check_back.advance();
    coordinator.advance();
    if (!is_congested) releaser.advance();
    expirer.advance();
    producer_expiry.advance();
    locks.advance();
    dispatcher.expire_leases();  // This may make dead letters.
    const auto grown = state_.take_grown_topics();
    dispatcher.deliver(grown);
    long_polls.advance(grown, host_.now());
  }

  [[nodiscard]] Time next_deadline(bool is_congested) const {
    return std::min({check_back.next_deadline(), is_congested ? kNever : releaser.next_deadline(),
                     expirer.next_deadline(), producer_expiry.next_deadline(), dispatcher.next_deadline(),
                     long_polls.next_deadline(), coordinator.next_deadline(), locks.next_deadline()});
  }

  [[nodiscard]] const State& state() const { return state_; }

  Journal journal;
  Space space;
  TimeIndex time_index;
  Catalog catalog;
  Failures failures;
  CheckBack check_back;
  Dispatcher dispatcher;
  Offsets offsets;
  Filters filters;
  QueueLocks locks;
  LongPolls long_polls;
  Publisher publisher;
  Releaser releaser;
  Expirer expirer;
  ProducerExpiry producer_expiry;
  Generations generations;
  TaskDispatcher task_dispatcher;
  WorkflowQueries queries;
  Waiters waiters;
  Coordinator coordinator;
  GroupAdmin group_admin;
  DeadLetters dead_letters;
  Admin admin;
  Tracer tracer;
};

}  // namespace halfmq::broker
