#pragma once

#include <variant>

#include "broker/core/common/generations.hpp"
#include "broker/core/produce/own_ids.hpp"
#include "broker/core/produce/producer_expiry.hpp"
#include "broker/core/produce/publisher.hpp"
#include "broker/core/workflow/task_dispatcher.hpp"
#include "broker/core/workflow/waiters.hpp"
#include "broker/state/base/sharded_map.hpp"

namespace halfmq::broker {

// Open workflows are in memory.
struct WorkflowLimits {
  std::size_t open = 1'000'000;
  std::uint64_t open_bytes = std::uint64_t{512} << 20U;
};

// Drives workflows: puts each event to the rules, records the change, and sets going what follows from it.
class Coordinator {
 public:
  struct Parts {
    Publisher& publisher;
    Space& space;
    ProducerExpiry& producer_expiry;
    TaskDispatcher& task_dispatcher;
    Waiters& waiters;
    const Generations& generations;
  };

  // The serial of one that is open, or the whole of one that has finished.
  using Standing = std::variant<Serial, wire::Workflow>;

  // Takes up the workflows that are open already.
  Coordinator(Journal& journal, Parts parts, Catalog& catalog, Host& host, WorkflowLimits limits, Retention retention);

  // The call must be within the limits. May throw a Refusal or NotLoaded. `user` owns a workflow that the call starts.
  Standing serve(const wire::WorkflowCall& call, const std::string& user);

  // Success and refusal count from anybody, since the barrier has them stored. A failure counts only from the one that
  // has the task out.
  void take_report(Participant& participant, const wire::Report& report, std::string_view database);
  // One that is lost has failed at what it had out, or a step that kills it would never be noticed.
  void dismiss(Participant& participant, bool lost);

  void advance();
  [[nodiscard]] Time next_deadline() const;

 private:
  void start(const wire::WorkflowCall& call, const std::string& user);
  [[nodiscard]] rules::Change decide(const wire::Workflow& workflow, const wire::WorkflowCall& call);
  [[nodiscard]] rules::Change join(const wire::Workflow& workflow, const wire::WorkflowCall::Join& join);
  void require_room(std::size_t bytes, Work work);
  void fail(const wire::Workflow& workflow, Task task, std::string_view error);

  // The workflow may be gone afterwards.
  void enact(const wire::Workflow& workflow, rules::Change change);
  void decide_halves(const wire::Workflow& workflow, wire::Workflow::State state);
  void finish(wire::Workflow workflow, const rules::Change& change);
  void take_up(const wire::Workflow& workflow);
  void offer(const wire::Workflow& workflow, rules::StepIndex index, std::optional<Time> due = {});

  void enforce_deadlines();
  [[nodiscard]] Duration next_cohort() const;
  void close_cohort();

  Journal& journal_;
  const Workflows& workflows_;
  Parts parts_;
  Catalog& catalog_;
  Host& host_;
  WorkflowLimits limits_;
  Retention retention_;
  Timers<Serial> deadlines_;
  Timers<Serial> postponed_;  // Those past their deadline that wait for word of a database, by the revision they saw.
  bool has_warned_of_postponing_ = false;
  ShardedMap<Serial, Timers<Serial>::Timer> running_;
  OwnIds ids_{journal_.state(), parts_.publisher, parts_.producer_expiry};
};

}  // namespace halfmq::broker
