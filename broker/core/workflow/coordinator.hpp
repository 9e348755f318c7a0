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

// Limits on open workflows, which are kept in memory.
struct WorkflowLimits {
  std::size_t open = 1'000'000;
  std::uint64_t open_bytes = std::uint64_t{512} << 20U;
};

// Drives workflows: passes each event to the state machine in rules.hpp, records the change, and starts the tasks that
// follow from it.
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

  // The serial of an open workflow, or the whole workflow if it has finished.
  using Standing = std::variant<Serial, wire::Workflow>;

  // Resumes the workflows that are already open.
  Coordinator(Journal& journal, Parts parts, Catalog& catalog, Host& host, WorkflowLimits limits, Retention retention);

  // The caller must have checked `call` against the protocol's limits. If the call starts a workflow, `user` owns it.
  // May throw a Refusal or NotLoaded.
  Standing serve(const wire::WorkflowCall& call, const std::string& user);

  // A success or a refusal is accepted from any participant, because the participant's Barrier has stored it. A failure
  // counts only if it comes from the participant that holds the task.
  void take_report(Participant& participant, const wire::Report& report, std::string_view database);
  // Detaches the participant, and offers its tasks again. If it was `lost`, each task counts as failed once. Otherwise
  // a step that kills its participant would never be noticed.
  void dismiss(Participant& participant, bool lost);

  // Takes over the decision that a database shows, unless the workflow has one. That may finish it.
  void follow_databases(const wire::Workflow& workflow, bool has_committed) {
    enact(workflow, rules::decided_before(workflow, has_committed, host_.now()));
  }

  void advance();
  [[nodiscard]] Time next_deadline() const;

 private:
  void start(const wire::WorkflowCall& call, const std::string& user);
  [[nodiscard]] rules::Change decide(const wire::Workflow& workflow, const wire::WorkflowCall& call);
  [[nodiscard]] rules::Change join(const wire::Workflow& workflow, const wire::WorkflowCall::Join& join);
  [[nodiscard]] rules::Change pause(const wire::Workflow& workflow, bool paused) const;
  void require_room(std::size_t bytes, Work work);
  void fail(const wire::Workflow& workflow, Task task, std::string_view error);

  // Records the change and acts on it. If that finishes the workflow, the `workflow` reference is invalid afterwards.
  void enact(const wire::Workflow& workflow, rules::Change change);
  void decide_halves(const wire::Workflow& workflow, wire::Workflow::State state);
  void finish(wire::Workflow workflow, const rules::Change& change);
  void take_up(const wire::Workflow& workflow);
  void resume(const wire::Workflow& workflow);
  void offer_all(const wire::Workflow& workflow, std::optional<Time> due = {});
  void offer(const wire::Workflow& workflow, rules::StepIndex index, std::optional<Time> due = {});

  void enforce_deadlines();
  // A cohort is the workflows that finished in one period, and that expire together. Returns when the open one closes.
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
  // Overdue workflows that wait for a database to report. The timer's "time" is the Generations::revision() last seen.
  Timers<Serial> postponed_;
  bool has_warned_of_postponing_ = false;
  ShardedMap<Serial, Timers<Serial>::Timer> running_;
  OwnIds ids_{journal_.state(), parts_.publisher, parts_.producer_expiry};
};

}  // namespace halfmq::broker
