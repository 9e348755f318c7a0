// The broker's rules. The core has no socket, disk, clock, thread or random source of its own.
//
//   request -> one of the parts decides -> Journal appends a record -> State applies it
//
// A protocol translator calls the part that it needs. The parts know only those that they are given here.
#pragma once

#include "broker/core/admin.hpp"
#include "broker/core/catalog.hpp"
#include "broker/core/check_back.hpp"
#include "broker/core/dead_letters.hpp"
#include "broker/core/dispatcher.hpp"
#include "broker/core/expirer.hpp"
#include "broker/core/filters.hpp"
#include "broker/core/generations.hpp"
#include "broker/core/journal.hpp"
#include "broker/core/offsets.hpp"
#include "broker/core/publisher.hpp"
#include "broker/core/queue_locks.hpp"
#include "broker/core/releaser.hpp"
#include "broker/core/reviewer.hpp"
#include "broker/core/steering.hpp"
#include "broker/core/tracer.hpp"
#include "broker/core/waits.hpp"
#include "broker/core/workflow/coordinator.hpp"
#include "broker/core/workflow/overview.hpp"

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
        timeline(journal, host),
        catalog(journal, timeline),
        failures(journal, catalog, host),
        check_back(state.ledger(), host, options.checks),
        dispatcher(journal, catalog, failures, host),
        offsets(journal, catalog, failures, host),
        filters(host),
        locks(journal, host),
        waits(state),
        publisher(journal, catalog, check_back, dispatcher, space, host, options.limits),
        releaser(journal, host),
        expirer(journal, dispatcher, host, options.retention),
        reviewer(journal, check_back, options.retention),
        generations(journal, host),
        courier(state.workflows(), host, options.checks.stuck_after),
        overview(state, courier),
        audience(overview, host),
        coordinator(journal, {publisher, space, reviewer, courier, audience, generations}, catalog, host,
                    options.workflows, options.retention),
        steering(journal, catalog, dispatcher, timeline, host),
        dead_letters(journal, dispatcher),
        admin(state, catalog, check_back, dispatcher, filters, timeline),
        tracer(state, admin, dispatcher) {}

  // Acts on the requests so far, on loaded pages and on the time. Call it after any of them, and by next_deadline().
  // While the disk is far behind, no delayed message is released: millions can fall due together.
  void advance(bool is_congested) {
    journal.mind_clock();
    check_back.advance();
    coordinator.advance();
    if (!is_congested) releaser.advance();
    expirer.advance();
    reviewer.advance();
    locks.advance();
    dispatcher.expire_leases();  // This may make dead letters.
    const auto grown = state_.take_grown_topics();
    dispatcher.deliver(grown);
    waits.advance(grown, host_.now());
  }

  [[nodiscard]] Time next_deadline(bool is_congested) const {
    return std::min({check_back.next_deadline(), is_congested ? kNever : releaser.next_deadline(),
                     expirer.next_deadline(), reviewer.next_deadline(), dispatcher.next_deadline(),
                     waits.next_deadline(), coordinator.next_deadline(), locks.next_deadline()});
  }

  [[nodiscard]] const State& state() const { return state_; }

  Journal journal;
  Space space;
  Timeline timeline;
  Catalog catalog;
  Failures failures;
  CheckBack check_back;
  Dispatcher dispatcher;
  Offsets offsets;
  Filters filters;
  QueueLocks locks;
  Waits waits;
  Publisher publisher;
  Releaser releaser;
  Expirer expirer;
  Reviewer reviewer;
  Generations generations;
  Courier courier;
  Overview overview;
  Audience audience;
  Coordinator coordinator;
  Steering steering;
  DeadLetters dead_letters;
  Admin admin;
  Tracer tracer;
};

}  // namespace halfmq::broker
